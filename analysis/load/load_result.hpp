// What serving a load of requests takes: latencies, throughput, memory, cost, and the highest rate.
#pragma once

#include <optional>
#include <string>

#include "analysis/load/figures.hpp"
#include "analysis/load/sizing.hpp"
#include "analysis/step/step.hpp"

namespace lockstep::analysis {

/// Of the replicas of one role.
struct PoolResult {
  int replicas = 0;
  /// The fraction of the run in which a stage was running a pass.
  double busy = 0;
  /// Means over the passes.
  double sequences = 0;
  double tokens = 0;
  /// The tokens that one replica's cache holds, in requests of the mean length.
  double cache_tokens = 0;
  /// Fractions of the cache. The mean is over the time in which the replica is busy.
  double mean_cache_use = 0;
  double peak_cache_use = 0;
};

struct LoadResult {
  workloads::RequestStream stream;
  sim::Service service;
  LoadFigures figures;
  sim::SchedulerRules rules;
  PoolResult decode;
  std::optional<PoolResult> prefill;
  /// If a price is known.
  std::optional<double> usd_per_million_output_tokens;

  /// The same load kept up, if it has a rate.
  std::optional<RateTrial> sustained;
  /// These two are set with targets. A load with a rate is judged as it is when kept up.
  bool meets_targets = false;
  std::optional<Sizing> sizing;

  /// Of a replica that decodes.
  MemoryFit memory;
  /// Those replicas' mean pass with prompts, and then their mean pass without, replayed whole.
  Step typical_passes;
  /// The most that one of their GPUs keeps in host memory.
  Bytes offloaded;

  bool is_overloaded() const { return sustained && sustained->state == RateTrial::State::Overloaded; }
};

/// The scenario must have inference.load. It records the passes of the replicas that have the recorded ranks.
LoadResult simulate_load(const Scenario& scenario, const sim::ReplayOptions& options, Warnings& warnings);

/// The `serving` object of a result.
Json to_json(const LoadResult& result, const Scenario& scenario);

/// A line for each request. It can be read back as a trace.
std::string requests_csv(const LoadResult& result);

/// The recorded passes in Chrome's trace-event format, with each replica's queue and cache as counters.
std::string passes_timeline(const LoadResult& result);

}  // namespace lockstep::analysis
