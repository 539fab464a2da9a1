// What a serving engine decides where the scenario does not: its scheduler's limits, and how it divides a
// GPU's memory. The defaults are those of vLLM's V1 engine of August 2025, and of TensorRT-LLM's
// documentation.
#pragma once

#include "analysis/scenario/scenario.hpp"
#include "analysis/step/memory_fit.hpp"
#include "sim/serving/scheduler.hpp"
#include "workloads/serving/serving.hpp"

namespace lockstep::analysis {

/// The scenario must have inference.load.
sim::SchedulerRules scheduler_rules(const Scenario& scenario);

struct Residence {
  /// What the engine sets aside is each stage's slack.
  MemoryFit memory;
  Bytes offloaded;
};

/// With `may_offload`, it also sets what `serving` fetches from host memory.
Residence settle(workloads::Serving& serving, const workloads::Demand& demand, const Scenario& scenario,
                 bool may_offload);

/// Gives each stage's KV cache all the room that the engine allows it, which may be none.
MemoryFit with_largest_cache(std::vector<workloads::StageMemory> stages, const Scenario& scenario);

}  // namespace lockstep::analysis
