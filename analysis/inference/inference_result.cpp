#include "analysis/inference/inference_result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "analysis/inference/batch_times.hpp"
#include "analysis/inference/engine.hpp"
#include "analysis/scenario/price.hpp"
#include "analysis/scenario/scenario.hpp"
#include "analysis/step/step_warnings.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "workloads/serving/serving.hpp"

namespace lockstep::analysis {
namespace {

using workloads::Demand;
using workloads::Requests;
using workloads::Serving;

/// The largest batch that fits, or 1. Weights make way for it only if even one sequence needs them to.
int largest_fitting_batch(const Scenario& scenario, const workloads::RequestMix& mix) {
  Serving serving(*scenario.model, scenario.plan, *scenario.inference);
  const auto fits = [&](int batch, bool may_offload) {
    const Demand demand = workloads::demand_of(mix.batches(batch), serving.model, serving.inference);
    return settle(serving, demand, scenario, may_offload).memory.fits;
  };
  const bool may_offload = serving.inference.offload && !fits(1, false);
  int fitting = 1;
  int too_many = workloads::largest_batch + 1;
  while (too_many - fitting > 1) {
    const int middle = (fitting + too_many) / 2;
    (fits(middle, may_offload) ? fitting : too_many) = middle;
  }
  return fitting;
}

bool holds(const ReplicaShape& shape, const Scenario& scenario, const Demand& demand) {
  workloads::Plan plan;
  plan.tp = shape.tp;
  plan.pp = shape.pp;
  Problems problems;
  Warnings ignored;
  workloads::resolve(plan, *scenario.model, shape.gpus(), problems, ignored);
  if (problems.count() > 0) {
    return false;
  }
  Serving serving(*scenario.model, plan, *scenario.inference);
  return settle(serving, demand, scenario, false).memory.fits;
}

/// Tensor parallelism stays inside a node or its scale-up domain, and wins a tie since it is the faster.
std::optional<ReplicaShape> smallest_replica(const Scenario& scenario, const Demand& demand) {
  const platforms::Cluster& cluster = scenario.cluster;
  const int widest = std::min(scenario.model->heads, std::max(*cluster.gpus_per_node, *cluster.domain_gpus));
  std::optional<ReplicaShape> best;
  for (int tp = widest; tp >= 1; --tp) {
    int deepest = std::min(scenario.model->layers, (best ? best->gpus() - 1 : limits::gpus) / tp);
    if (deepest < 1 || !holds({tp, deepest}, scenario, demand)) {
      continue;
    }
    for (int too_shallow = 0; deepest - too_shallow > 1;) {
      const int middle = (too_shallow + deepest) / 2;
      (holds({tp, middle}, scenario, demand) ? deepest : too_shallow) = middle;
    }
    best = {tp, deepest};
  }
  return best;
}

void add_times(InferenceResult& result, const BatchTimer& timer, std::vector<Requests> batches,
               const Progress& progress) {
  const double weight = 1.0 / static_cast<double>(batches.size());
  Seconds decoding;
  Meter timed(progress, batches.size());
  for (const Requests& requests : batches) {
    const BatchTimes times = timer.times_of(requests);
    result.ttft += times.prefill.time * weight;
    accumulate(result.total, times.prefill, weight);
    accumulate(result.total, times.decode, weight);
    decoding += times.sequences_decoding * weight / result.batch;
    timed.add();
  }
  if (decoding > Seconds{}) {
    result.time_per_token = decoding / (result.output_tokens - 1);
    return;
  }
  // No answer has a second token, so report what one would take.
  for (workloads::Request& request : batches.front()) {
    ++request.output_tokens;
  }
  result.time_per_token = timer.decode_step(batches.front(), 1).time;
}

/// The trace, and the recorded ranks' spans, of the prefill and the first decode steps.
void add_opening(Step& total, const Serving& serving, const Requests& requests,
                 const sim::ReplayOptions& options) {
  constexpr int steps_shown = 3;
  std::vector<workloads::Round> rounds = {
      workloads::prefill_passes(requests, serving.inference.prefill_tokens, serving.plan.pp)};
  for (int step = 1; step <= steps_shown; ++step) {
    rounds.push_back(workloads::decode_passes(requests, step, serving.plan.pp, serving.model.window));
  }
  std::erase(rounds, workloads::Round{});
  total.trace = std::make_shared<const workloads::Trace>(workloads::serving_trace(serving, rounds));
  if (!options.recorded_ranks.empty()) {
    total.spans = sim::replay(*total.trace, *total.machine, options).spans;
  }
}

void add_mean_lengths(InferenceResult& result, const std::vector<Requests>& batches) {
  for (const Requests& requests : batches) {
    for (const workloads::Request& request : requests) {
      result.input_tokens += request.input_tokens;
      result.output_tokens += request.output_tokens;
    }
  }
  const double requests = static_cast<double>(batches.size()) * result.batch;
  result.input_tokens /= requests;
  result.output_tokens /= requests;
}

std::string misfit_warning(const InferenceResult& result, const workloads::Inference& inference) {
  std::vector<std::string> remedies;
  if (const auto& replica = result.smallest_replica) {
    remedies.push_back(
        fmt::format("{} GPUs (plan.tp {}, plan.pp {})", replica->gpus(), replica->tp, replica->pp));
  }
  if (result.batch > 1) {
    remedies.emplace_back("a smaller inference.batch");
  }
  remedies.emplace_back("a narrower inference.precision or inference.kv_precision");
  const workloads::StageMemory& fullest = result.memory.stages[result.memory.fullest_stage];
  if (result.memory.reserved - fullest.weights > result.memory.capacity) {
    remedies.emplace_back("fewer inference.input_tokens and inference.output_tokens");
  } else if (!inference.offload) {
    remedies.emplace_back("inference.offload");
  }
  return fmt::format(
      "the model and its cache do not fit in memory: they need {} on a GPU with {}, so the times are those "
      "of a GPU large enough; try {}",
      pretty(result.memory.reserved), pretty(result.memory.capacity), join(remedies, ", or "));
}

}  // namespace

InferenceResult simulate_inference(const Scenario& scenario, const sim::ReplayOptions& options,
                                   Warnings& warnings) {
  const workloads::Inference& inference = *scenario.inference;
  const platforms::Cluster& cluster = scenario.cluster;
  const workloads::RequestMix mix(inference, scenario.seed);
  const int* given_batch = std::get_if<int>(&inference.batch);

  InferenceResult result;
  result.batch = given_batch != nullptr ? *given_batch : largest_fitting_batch(scenario, mix);
  const std::vector<Requests> batches = mix.batches(result.batch);
  add_mean_lengths(result, batches);

  Serving serving(*scenario.model, scenario.plan, inference);
  const Demand demand = workloads::demand_of(batches, serving.model, inference);
  Residence residence = settle(serving, demand, scenario, inference.offload);
  result.memory = std::move(residence.memory);
  result.offloaded = residence.offloaded;
  result.smallest_replica = smallest_replica(scenario, demand);
  if (!result.memory.fits) {
    warnings.push_back(misfit_warning(result, inference));
  }

  result.total.machine = std::make_shared<sim::Machine>(machine_of(scenario));
  sim::Machine& machine = *result.total.machine;
  sim::ReplayOptions quiet = options.reporting_to({});
  quiet.recorded_ranks.clear();
  options.begin("Timing batches");
  add_times(result, BatchTimer(serving, machine, quiet), batches, options.progress);
  add_opening(result.total, serving, batches.front(), options);
  result.total.diagnosis = diagnose(result.total, *result.total.trace, machine);
  const Warnings noticed = step_warnings(scenario, result.total);
  warnings.insert(warnings.end(), noticed.begin(), noticed.end());

  result.output_tokens_per_s =
      result.output_tokens * result.batch * *scenario.plan.dp / result.total.time.value;
  result.usd_per_million_output_tokens = price_per_million(cluster, result.output_tokens_per_s);
  return result;
}

Json to_json(const InferenceResult& result) {
  Json json = {{"batch", result.batch},
               {"input_tokens", result.input_tokens},
               {"output_tokens", result.output_tokens},
               {"ttft_s", result.ttft.value},
               {"time_per_token_s", result.time_per_token.value},
               {"total_s", result.total.time.value},
               {"output_tokens_per_s", result.output_tokens_per_s},
               {"offloaded_bytes", result.offloaded.value}};
  for (const auto& [name, time] : parts_of(result.total.breakdown)) {
    json["breakdown_s"][name] = time.value;
  }
  if (result.usd_per_million_output_tokens) {
    json["cost_per_million_tokens_usd"] = *result.usd_per_million_output_tokens;
  }
  if (const auto& replica = result.smallest_replica) {
    json["fewest"] = {{"gpus", replica->gpus()}, {"tp", replica->tp}, {"pp", replica->pp}};
  }
  return json;
}

}  // namespace lockstep::analysis
