#include "analysis/step/memory_fit.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace lockstep::analysis {

MemoryFit memory_fit(std::vector<workloads::StageMemory> stages, const platforms::Gpu& gpu) {
  MemoryFit fit{.stages = std::move(stages), .capacity = gpu.memory};
  for (int stage = 0; stage < std::ssize(fit.stages); ++stage) {
    if (fit.stages[stage].total() > fit.peak) {
      fit.peak = fit.stages[stage].total();
      fit.fullest_stage = stage;
    }
  }
  fit.fits = fit.peak <= fit.capacity;
  return fit;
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
                      {"total_bytes", whole(stage.total())}});
  }
  return {{"peak_bytes", whole(memory.peak)},
          {"capacity_bytes", whole(memory.capacity)},
          {"fits", memory.fits},
          {"stages", stages}};
}

}  // namespace lockstep::analysis
