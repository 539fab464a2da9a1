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

workloads::MemoryHabits habits_of(const platforms::Software& software) {
  using enum workloads::StateLayout;
  constexpr std::array layouts = {MasterWeightsAndGradients, Fp32Weights, MasterWeights};
  return {layouts[static_cast<size_t>(software.framework)], software.loss_buffers,
          !software.expandable_segments};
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
  return memory_fit(training_memory(*scenario.model, plan, *scenario.training, habits_of(scenario.software)),
                    scenario.cluster.gpu);
}

std::vector<std::pair<std::string, Bytes>> split_of(const MemoryFit& memory) {
  const workloads::StageMemory& stage = memory.stages[memory.fullest_stage];
  std::vector<std::pair<std::string, Bytes>> parts = {{"weights", stage.weights},
                                                      {"gradients", stage.gradients},
                                                      {"optimizer", stage.optimizer},
                                                      {"activations", stage.activations},
                                                      {"KV cache", stage.kv_cache},
                                                      {"buffers", stage.buffers},
                                                      {"allocator and driver", overhead_of(stage)}};
  std::erase_if(parts, [](const auto& part) { return part.second == Bytes{}; });
  return parts;
}

std::string split_text(const MemoryFit& memory) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : split_of(memory)) {
    parts.push_back(name + " " + pretty(size));
  }
  return join(parts);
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
  Json json = {{"peak_bytes", whole(memory.peak)},
               {"reserved_bytes", whole(memory.reserved)},
               {"capacity_bytes", whole(memory.capacity)},
               {"fits", memory.fits},
               {"stages", stages}};
  for (const Remedy& remedy : memory.remedies) {
    json["remedies"].push_back({{"set", remedy.settings},
                                {"reserved_bytes", whole(remedy.reserved)},
                                {"slowdown", remedy.slowdown}});
  }
  return json;
}

void warn_of_shortage(const MemoryFit& memory, Warnings& warnings) {
  if (!memory.fits) {
    warnings.push_back(fmt::format(
        "the plan does not fit in memory: stage {} needs {} on a GPU with {} ({}); try a higher plan.zero, "
        "plan.tp or plan.pp, a smaller plan.micro_batch, or plan.recompute",
        memory.fullest_stage, pretty(memory.reserved), pretty(memory.capacity), split_text(memory)));
  }
}

}  // namespace lockstep::analysis
