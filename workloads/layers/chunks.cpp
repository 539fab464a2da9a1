#include "workloads/layers/chunks.hpp"

#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {

std::vector<std::vector<Chunk>> chunks_of_each_stage(const Model& model, const Plan& plan) {
  std::vector<std::vector<Chunk>> stages(plan.pp);
  int position = 0;
  int layer = 0;
  for (const int layers : layers_of_each_chunk(model, plan)) {
    Chunk& chunk = stages[position++ % plan.pp].emplace_back();
    for (int count = 0; count < layers; ++count) {
      chunk.push_back(part_of_layer(model, layer++));
    }
  }
  Chunk& first = stages.front().front();
  first.insert(first.begin(), Part::Embedding);
  stages.back().back().push_back(Part::Head);
  return stages;
}

}  // namespace lockstep::workloads
