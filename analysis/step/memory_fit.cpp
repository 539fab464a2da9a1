#include "analysis/step/memory_fit.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "workloads/training/memory.hpp"

namespace lockstep::analysis {

namespace {

/// The CUDA context with its libraries' kernels, and NCCL's buffers for each of a rank's groups. Estimates.
constexpr Bytes driver_memory = 0.75 * gibibyte;
constexpr Bytes memory_of_a_group = 0.375 * gibibyte;

workloads::StateLayout layout_of(platforms::Framework framework) {
  using enum workloads::StateLayout;
  constexpr std::array layouts = {MasterWeightsAndGradients, Fp32Weights, MasterWeights};
  return layouts[static_cast<size_t>(framework)];
}

}  // namespace

Bytes overhead_of(const workloads::StageMemory& stage) {
  return stage.slack + driver_memory + stage.groups * memory_of_a_group;
}

MemoryFit memory_fit(std::vector<workloads::StageMemory> stages, const platforms::Gpu& gpu) {
  MemoryFit fit{.stages = std::move(stages), .capacity = gpu.memory};
  for (int index = 0; index < std::ssize(fit.stages); ++index) {
    const workloads::StageMemory& stage = fit.stages[index];
    fit.peak = std::max(fit.peak, stage.total());
    fit.cached = std::max(fit.cached, stage.total() + stage.slack);
    if (stage.total() + overhead_of(stage) > fit.reserved) {
      fit.reserved = stage.total() + overhead_of(stage);
      fit.fullest_stage = index;
    }
  }
  fit.fits = fit.reserved <= fit.capacity;
  return fit;
}

MemoryFit training_memory_fit(const Scenario& scenario) {
  return training_memory_fit(scenario, scenario.plan);
}

MemoryFit training_memory_fit(const Scenario& scenario, const workloads::Plan& plan) {
  return memory_fit(
      training_memory(*scenario.model, plan, *scenario.training, layout_of(scenario.software.framework)),
      scenario.cluster.gpu);
}

std::string split_text(const MemoryFit& memory) {
  const workloads::StageMemory& stage = memory.stages[memory.fullest_stage];
  std::vector<std::string> parts;
  for (const auto& [name, size] : {std::pair{"weights", stage.weights},
                                   {"gradients", stage.gradients},
                                   {"optimizer", stage.optimizer},
                                   {"activations", stage.activations},
                                   {"KV cache", stage.kv_cache},
                                   {"buffers", stage.buffers},
                                   {"allocator, driver and NCCL", overhead_of(stage)}}) {
    if (size > Bytes{}) {
      parts.push_back(name + (" " + pretty(size)));
    }
  }
  return join(parts, "; ");
}

Json to_json(const MemoryFit& memory) {
  const auto whole = [](Bytes size) { return std::round(size.value); };
  Json stages = Json::array();
  for (const workloads::StageMemory& stage : memory.stages) {
    stages.push_back({{"stage", stages.size()},
                      {"layers", stage.layers},
                      {"weights_bytes", whole(stage.weights)},
                      {"gradients_bytes", whole(stage.gradients)},
                      {"optimizer_bytes", whole(stage.optimizer)},
                      {"activations_bytes", whole(stage.activations)},
                      {"kv_cache_bytes", whole(stage.kv_cache)},
                      {"buffers_bytes", whole(stage.buffers)},
                      {"total_bytes", whole(stage.total())},
                      {"reserved_bytes", whole(stage.total() + overhead_of(stage))}});
  }
  return {{"peak_bytes", whole(memory.peak)},
          {"reserved_bytes", whole(memory.reserved)},
          {"capacity_bytes", whole(memory.capacity)},
          {"fits", memory.fits},
          {"stages", stages}};
}

}  // namespace lockstep::analysis
