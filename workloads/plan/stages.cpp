#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {

std::vector<int> layers_of_each_chunk(const Model& model, const Plan& plan) {
  if (plan.layers_per_stage) {
    return *plan.layers_per_stage;
  }
  const int chunks = plan.pp * plan.virtual_stages;
  std::vector<int> layers(chunks, model.layers / chunks);
  // The head costs more than the embedding, so the order is 1, 2, ..., chunks - 2, and then 0.
  for (int extra = 1; extra <= model.layers % chunks; ++extra) {
    ++layers[extra % (chunks - 1)];
  }
  return layers;
}

}  // namespace lockstep::workloads
