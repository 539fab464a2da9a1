#include "analysis/load/deployment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/inference/engine.hpp"
#include "analysis/step/step.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"
#include "workloads/formats/request_trace.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {
namespace {

using workloads::RequestStream;
using workloads::SentRequest;

/// Each is one request's place in one pass. So many take from seconds to minutes, by the size of the batches.
constexpr double most_turns = 1e9;

RequestStream recorded_stream(const workloads::RequestLoad& load) {
  RequestStream stream;
  at_place("inference.load.trace",
           [&] { stream = workloads::read_request_trace(read_text(*load.trace), *load.trace); });
  if (load.requests > std::ssize(stream.requests)) {
    throw InputError(
        fmt::format("inference.load.requests: is {}, but the trace has only {}; lower it, or leave it out",
                    with_commas(*load.requests), counted(stream.requests.size(), "request", "requests")));
  }
  stream.requests.resize(load.requests.value_or(stream.requests.size()));
  for (SentRequest& request : stream.requests) {
    request.time = request.time / load.speedup.value_or(1);
  }
  return stream;
}

/// Some of a job's ranks as a job under load, in groups of `together` that each keep the pace of their
/// slowest GPU.
sim::Machine part_of(const std::shared_ptr<sim::Machine>& whole, const std::vector<int>& ranks,
                     int together) {
  sim::Machine part = sim::vacant(whole);
  part.algorithms = whole->algorithms;
  const platforms::Tuning tuning = tuning_for(part.software, part.cluster.gpu);
  for (const int rank : ranks) {
    part.gpu_of_rank.push_back(whole->gpu_of_rank[rank]);
    part.slowdown_of_rank.push_back(whole->slowdown_of_rank[rank] * (1 + tuning.load_slowdown));
    if (!whole->jitter_of_rank.empty()) {
      part.jitter_of_rank.push_back(whole->jitter_of_rank[rank]);
    }
  }
  // A replay gives all of its ranks one pace, so the spread is narrowed to that which gives the groups' pace.
  if (together < std::ssize(ranks) && !part.software.ideal) {
    part.software.speed_spread = tuning.speed_spread * (sim::pace_of_slowest(1, together) - 1) /
                                 (sim::pace_of_slowest(1, static_cast<int>(ranks.size())) - 1);
  }
  return part;
}

std::vector<int> ranks_from(int first, int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), first);
  return ranks;
}

/// In the order of the stages.
std::vector<std::vector<int>> ranks_of_each_replica(const workloads::Plan& plan, int first_rank) {
  const std::vector<int> replicas = place_of_each_rank(plan, workloads::Axis::Dp);
  const std::vector<int> stages = stage_of_each_rank(plan);
  const std::vector<int> shards = place_of_each_rank(plan, workloads::Axis::Tp);
  std::vector ranks(*plan.dp, std::vector<int>(static_cast<size_t>(plan.tp) * plan.pp));
  for (int rank = 0; rank < plan.ranks(); ++rank) {
    ranks[replicas[rank]][stages[rank] * plan.tp + shards[rank]] = first_rank + rank;
  }
  return ranks;
}

std::vector<sim::CacheLayout> cache_layouts(const workloads::Serving& serving, const MemoryFit& memory) {
  const auto with = [&](double cached_tokens, double windowed_tokens) {
    return serving_memory(serving, {1, cached_tokens, windowed_tokens, 1});
  };
  const auto empty = with(0, 0);
  const auto cached = with(1, 0);
  const auto windowed = with(0, 1);
  std::vector<sim::CacheLayout> layouts;
  for (size_t stage = 0; stage < empty.size(); ++stage) {
    const Bytes state = empty[stage].kv_cache;
    layouts.push_back({memory.stages[stage].kv_cache, cached[stage].kv_cache - state,
                       windowed[stage].kv_cache - state, serving.model.window, state});
  }
  return layouts;
}

[[noreturn]] void refuse_misfit(const MemoryFit& memory, int stage, Bytes needed, std::int64_t tokens,
                                bool decodes) {
  const workloads::StageMemory& tightest = memory.stages[stage];
  throw InputError(fmt::format(
      "{0}: the model and its cache do not fit in memory: beside {1} of weights, a GPU of {2} has room for "
      "{3} of KV cache, and the longest request needs {4} for its {5} tokens; raise {0}.tp, {0}.pp or "
      "inference.scheduler.memory_fraction, or narrow inference.precision or inference.kv_precision",
      decodes ? "plan" : "inference.prefill", pretty(tightest.weights), pretty(memory.capacity),
      pretty(tightest.kv_cache), pretty(needed), with_commas(static_cast<double>(tokens))));
}

}  // namespace

RequestStream stream_of(const Scenario& scenario) {
  const workloads::RequestLoad& load = *scenario.inference->load;
  RequestStream stream = load.trace ? recorded_stream(load) : draw_stream(*scenario.inference, scenario.seed);
  if (const size_t most = most_requests_like(stream, scenario); stream.requests.size() > most) {
    throw InputError(
        fmt::format("inference.load.requests: {} of these lengths have more than {} output tokens and "
                    "chunks of prompts, which is the limit; set it to at most {}",
                    counted(stream.requests.size(), "request", "requests"), with_commas(most_turns),
                    with_commas(static_cast<double>(most))));
  }
  return stream;
}

size_t most_requests_like(const RequestStream& stream, const Scenario& scenario) {
  const double chunk = scheduler_rules(scenario).max_batch_tokens;
  double turns = 0;
  for (const SentRequest& request : stream.requests) {
    turns += request.input_tokens / chunk + request.output_tokens;
  }
  return static_cast<size_t>(std::min<double>(
      workloads::most_requests, most_turns / turns * static_cast<double>(stream.requests.size())));
}

Deployment::Pool::Pool(const Scenario& scenario, const workloads::Plan& plan, int first_rank,
                       const std::shared_ptr<sim::Machine>& whole, const sim::ReplayOptions& options)
    : serving(*scenario.model, plan, *scenario.inference),
      ranks_of_replica(ranks_of_each_replica(plan, first_rank)),
      machine(part_of(whole, ranks_from(first_rank, plan.ranks()),
                      plan.tp * plan.pp * static_cast<int>(replicas_with_all_experts(plan)))),
      times(serving, machine, options) {}

Deployment::Deployment(const Scenario& scenario, const RequestStream& stream,
                       const sim::ReplayOptions& options)
    : scenario_(scenario),
      options_{.fold = options.fold, .approximate = options.approximate},
      machine_(std::make_shared<sim::Machine>(machine_of(scenario))),
      decode_(scenario, scenario.plan, 0, machine_, options_) {
  const workloads::Inference& inference = *scenario.inference;
  server_.decode = furnish(decode_, stream, true);
  server_.router = inference.router;
  server_.request_overhead = tuning_for(scenario.software, scenario.cluster.gpu).request_overhead;
  if (!inference.prefill) {
    return;
  }
  workloads::Plan plan = prefill_plan(inference, scenario.plan);
  plan.dp = inference.prefill->gpus / (plan.tp * plan.pp);
  server_.prefill =
      furnish(prefill_.emplace(scenario, plan, scenario.plan.ranks(), machine_, options_), stream, false);
  server_.transfer_time = [this](int from, int to, int tokens) {
    const auto measure = [=, this](const ShapeTable::Shape& at) {
      return std::vector{replay_transfer(from, to, at[0])};
    };
    Seconds time;
    transfers_.try_emplace({from, to}, std::array{1, 1, 1}, measure)
        .first->second.add({tokens}, 0, {&time, 1});
    return time;
  };
}

int Deployment::replica_of_rank(int rank) const {
  if (rank >= scenario_.cluster.gpus) {
    throw InputError(
        fmt::format("rank {} cannot be recorded: the ranks are 0 to {}", rank, scenario_.cluster.gpus - 1));
  }
  const int decoding = scenario_.plan.ranks();
  const workloads::Plan& plan = (rank < decoding ? decode_ : *prefill_).serving.plan;
  const std::vector<int> replicas = place_of_each_rank(plan, workloads::Axis::Dp);
  return rank < decoding ? replicas[rank] : server_.decode.replicas + replicas[rank - decoding];
}

sim::ReplicaPool Deployment::furnish(Pool& pool, const RequestStream& stream, bool decodes) const {
  const sim::SchedulerRules rules = scheduler_rules(scenario_);
  std::int64_t longest = 0;
  std::int64_t pass_tokens = rules.max_batch_tokens;
  for (const SentRequest& request : stream.requests) {
    longest = std::max<std::int64_t>(longest, request.input_tokens + (decodes ? request.output_tokens : 0));
    pass_tokens = std::max<std::int64_t>(pass_tokens, rules.chunked_prefill ? 0 : request.input_tokens);
  }
  // Weights make way only for a single request.
  const auto padded = static_cast<double>(longest + sim::CacheLayout::block_tokens);
  const workloads::Demand demand{rules.max_sequences, padded, padded, pass_tokens};
  const Residence residence = settle(pool.serving, demand, scenario_, scenario_.inference->offload);
  pool.memory = with_largest_cache(residence.memory.stages, scenario_);
  pool.offloaded = residence.offloaded;
  pool.cache_of_stage = cache_layouts(pool.serving, pool.memory);

  const auto tightest =
      std::ranges::max_element(pool.cache_of_stage, {}, [&](const sim::CacheLayout& layout) {
        return (layout.size_of(longest) + Bytes{1}) / (layout.capacity + Bytes{1});
      });
  if (!pool.memory.fits || tightest->size_of(longest) >= tightest->capacity) {
    const auto stage = pool.memory.fits ? static_cast<int>(tightest - pool.cache_of_stage.begin())
                                        : pool.memory.fullest_stage;
    refuse_misfit(pool.memory, stage, pool.cache_of_stage[stage].size_of(longest), longest, decodes);
  }
  const workloads::Plan& plan = pool.serving.plan;
  return {*plan.dp,
          plan.pp,
          static_cast<int>(replicas_with_all_experts(plan)),
          rules,
          *tightest,
          [&pool](int first, auto passes, auto stages) { pool.times.time(first, passes, stages); }};
}

Seconds Deployment::replay_transfer(int from, int to, std::int64_t tokens) const {
  std::vector<int> ranks = prefill_->ranks_of_replica[from];
  const auto senders = static_cast<int>(ranks.size());
  std::ranges::copy(decode_.ranks_of_replica[to], std::back_inserter(ranks));
  std::vector<Bytes> shards;
  for (const sim::CacheLayout& layout : decode_.cache_of_stage) {
    shards.insert(shards.end(), decode_.serving.plan.tp, layout.size_of(tokens));
  }
  sim::Machine pair = part_of(machine_, ranks, static_cast<int>(ranks.size()));
  return sim::replay(workloads::cache_transfer_trace(senders, shards), pair, options_).time;
}

}  // namespace lockstep::analysis
