#include "analysis/inference/engine.hpp"
#include "analysis/scenario/traits.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lockstep::analysis {
namespace {

bool is_vllm(const Scenario& scenario) {
  return scenario.software.engine == platforms::Engine::Vllm;
}

double memory_fraction(const Scenario& scenario) {
  return scenario.inference->scheduler.memory_fraction.value_or(0.9);
}

/// A TensorRT-LLM server gives its cache a fraction of what the model leaves free. Otherwise the fraction is
/// of all memory: a fixed batch has no scheduler, and the remainder stands for everything that an engine
/// needs.
bool is_fraction_of_all(const Scenario& scenario) {
  return is_vllm(scenario) || !scenario.inference->load;
}

Bytes set_aside(Bytes kv_cache, const Scenario& scenario) {
  const double fraction = memory_fraction(scenario);
  return is_fraction_of_all(scenario) ? (1 - fraction) * scenario.cluster.gpu.memory
                                      : (1 / fraction - 1) * kv_cache;
}

sim::SchedulerRules vllm_rules(const platforms::Gpu& gpu, bool offline) {
  const bool is_large = gpu.memory >= 70 * gibibyte && gpu.generation != platforms::Generation::Ampere;
  const int online_tokens = is_large ? 8192 : 2048;
  const int offline_tokens = is_large ? 16384 : 8192;
  return {.max_batch_tokens = offline ? offline_tokens : online_tokens,
          .max_sequences = is_large ? 1024 : 256,
          .prefix_cache = true,
          .chunked_prefill = true,
          .policy = workloads::CachePolicy::Preempt};
}

constexpr sim::SchedulerRules tensorrt_rules = {.max_batch_tokens = 8192,
                                                .max_sequences = 2048,
                                                .prefix_cache = true,
                                                .chunked_prefill = false,
                                                .policy = workloads::CachePolicy::NoEvict};

}  // namespace

sim::SchedulerRules scheduler_rules(const Scenario& scenario) {
  const workloads::Inference& inference = *scenario.inference;
  const workloads::SchedulerSettings& given = inference.scheduler;
  // With targets the replica is a server, even if this load has no arrivals.
  const bool offline = inference.load->is_all_at_once() && !inference.targets;
  const sim::SchedulerRules usual =
      is_vllm(scenario) ? vllm_rules(scenario.cluster.gpu, offline) : tensorrt_rules;
  return {given.max_batch_tokens.value_or(usual.max_batch_tokens),
          given.max_sequences.value_or(usual.max_sequences),
          given.prefix_cache.value_or(usual.prefix_cache) && !is_recurrent(*scenario.model),
          given.chunked_prefill.value_or(usual.chunked_prefill), given.policy.value_or(usual.policy)};
}

Residence settle(workloads::Serving& serving, const workloads::Demand& demand, const Scenario& scenario,
                 bool may_offload) {
  std::vector<workloads::StageMemory> stages = workloads::serving_memory(serving, demand);
  Bytes overhead;
  for (workloads::StageMemory& stage : stages) {
    stage.slack = set_aside(stage.kv_cache, scenario);
    overhead = std::max(overhead, overhead_of(stage));
  }
  const platforms::Gpu& gpu = scenario.cluster.gpu;
  const Bytes offloaded = may_offload ? workloads::offload(serving, stages, gpu.memory - overhead) : Bytes{};
  return {memory_fit(std::move(stages), gpu), offloaded};
}

MemoryFit with_largest_cache(std::vector<workloads::StageMemory> stages, const Scenario& scenario) {
  for (workloads::StageMemory& stage : stages) {
    stage.kv_cache = {};
    stage.slack = set_aside({}, scenario);
    const Bytes free = scenario.cluster.gpu.memory - stage.total() - overhead_of(stage);
    // A byte is left over, so that rounding cannot make the sum exceed the memory.
    const Bytes allowed = (is_fraction_of_all(scenario) ? 1 : memory_fraction(scenario)) * (free - Bytes{1});
    stage.kv_cache = {std::max(0.0, std::floor(allowed.value))};
    stage.slack = set_aside(stage.kv_cache, scenario);
  }
  return memory_fit(std::move(stages), scenario.cluster.gpu);
}

}  // namespace lockstep::analysis
