#include "analysis/load/load_result.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/scenario/price.hpp"
#include "analysis/step/step_warnings.hpp"
#include "analysis/step/timeline.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

PoolResult pool_result(const sim::ReplicaPool& pool, const sim::PoolTally& tally, Seconds duration,
                       double request_tokens) {
  const std::int64_t tokens = std::llround(request_tokens);
  const double passes = std::max(1.0, tally.passes);
  return {.replicas = pool.replicas,
          .busy = tally.busy / duration / pool.replicas,
          .sequences = (tally.prompts.sequences + tally.decodes.sequences) / passes,
          .tokens = (tally.prompts.queries + tally.decodes.queries) / passes,
          .cache_tokens = std::floor(pool.cache.capacity / std::max(Bytes{1}, pool.cache.size_of(tokens)) *
                                     static_cast<double>(tokens)),
          .mean_cache_use = tally.busy > Seconds{} ? tally.cache_use / tally.busy : 0,
          .peak_cache_use = tally.peak_cache_use};
}

workloads::Cohort mean_cohort(const sim::PoolTally::Cohorts& sum) {
  return {std::llround(sum.sequences / sum.count), std::llround(sum.queries / sum.sequences),
          std::llround(sum.keys / sum.sequences)};
}

Step typical_passes(const Deployment& deployment, const sim::PoolTally& tally,
                    const sim::ReplayOptions& options) {
  const workloads::Cohort decodes =
      tally.decodes.count > 0 ? mean_cohort(tally.decodes) : workloads::Cohort{1, 1, 2};
  std::vector<workloads::Round> rounds = {{{decodes}}};
  if (tally.prompts.count > 0) {
    rounds.insert(rounds.begin(), workloads::Round{{mean_cohort(tally.prompts), decodes}});
  }
  Step step;
  step.trace = std::make_shared<const workloads::Trace>(serving_trace(deployment.decode().serving, rounds));
  step.machine = deployment.machine();
  static_cast<sim::Replay&>(step) =
      sim::replay(*step.trace, *step.machine, {.fold = options.fold, .approximate = options.approximate});
  step.diagnosis = diagnose(step, *step.trace, *step.machine);
  return step;
}

void add_load_warnings(const LoadResult& result, const Scenario& scenario, Warnings& warnings) {
  const LoadFigures& figures = result.figures;
  const workloads::Inference& inference = *scenario.inference;
  const std::optional<double> rate = figures.offered_requests_per_s;
  const auto count = static_cast<double>(result.stream.requests.size());
  constexpr double least_answered = 0.8;
  if (result.is_overloaded()) {
    warnings.push_back(fmt::format(
        "the server is overloaded: {} requests arrive a second and it can answer {}, so its queue "
        "keeps growing, and the latencies depend on how many requests there are; add GPUs, or lower the load",
        three_figures(*rate), three_figures(result.sustained->answered_per_s)));
  } else if (rate && (2 * count < requests_to_settle(figures, *rate) ||
                      figures.requests_per_s < least_answered * *rate)) {
    warnings.push_back(
        fmt::format("the run is too short to show lasting traffic, since the server is filling up or "
                    "draining for much of it; {}",
                    inference.load->trace ? "give a longer trace" : "raise inference.load.requests"));
  }
  if (result.sizing && !result.sizing->highest) {
    warnings.emplace_back(
        "no rate meets inference.targets, since even a nearly idle server misses them; raise "
        "plan.tp and cluster.gpus with it, choose a faster GPU, or relax the targets");
  }
  if (inference.load->trace && inference.scheduler.prefix_cache == true && result.rules.prefix_cache &&
      std::ranges::all_of(result.stream.requests,
                          [](const auto& request) { return request.segments.empty(); })) {
    warnings.emplace_back(
        "inference.scheduler.prefix_cache has no effect: the trace has no hash_ids to say what prompts "
        "share");
  }
}

}  // namespace

LoadResult simulate_load(const Scenario& scenario, const sim::ReplayOptions& options, Warnings& warnings) {
  const std::optional<workloads::LatencyTargets>& targets = scenario.inference->targets;
  LoadResult result{.stream = stream_of(scenario)};
  const Deployment deployment(scenario, result.stream, options);
  const sim::Server& server = deployment.server();

  // In the time that the load itself takes. A trial of a rate sends it twice.
  const double sustaining = result.stream.rate() ? 2 : 0;
  const double sizing = targets ? 2 * usual_sizing_trials : 0;
  Remainder work(options.progress);
  options.begin("Serving requests");
  sim::ServiceOptions recording{.most_records = most_timeline_slices,
                                .progress = work.take(1 + sustaining + sizing)};
  for (const int rank : options.recorded_ranks) {
    recording.recorded_replicas.push_back(deployment.replica_of_rank(rank));
  }
  result.service = serve(server, result.stream, recording);
  const LoadFigures& figures = result.figures = figures_of(result.service, result.stream);
  result.rules = server.decode.rules;
  result.decode = pool_result(server.decode, result.service.decode, result.service.duration,
                              figures.input_tokens + figures.output_tokens);
  if (server.prefill) {
    result.prefill =
        pool_result(*server.prefill, result.service.prefill, result.service.duration, figures.input_tokens);
  }
  result.usd_per_million_output_tokens = price_per_million(scenario.cluster, figures.output_tokens_per_s);
  const std::optional<double> rate = figures.offered_requests_per_s;
  if (rate) {
    result.sustained = sustain(deployment, result.stream, *rate, Until::Settled, work.take(1 + sizing / 2));
  }
  if (targets) {
    result.meets_targets = rate ? result.sustained->meets_targets : figures.meets(*targets);
    result.sizing =
        highest_rate(deployment, result.stream, rate.value_or(figures.requests_per_s), work.take(1));
  }

  result.memory = deployment.decode().memory;
  result.offloaded = deployment.decode().offloaded;
  result.typical_passes = typical_passes(deployment, result.service.decode, options);
  add_load_warnings(result, scenario, warnings);
  std::ranges::copy(step_warnings(scenario, result.typical_passes), std::back_inserter(warnings));
  return result;
}

}  // namespace lockstep::analysis
