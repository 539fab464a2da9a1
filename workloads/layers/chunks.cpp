#include "workloads/layers/chunks.hpp"

#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {

std::vector<std::vector<Chunk>> chunks_of_each_stage(const Model& model, const Plan& plan) {
  std::vector<Chunk> in_order;
  int layer = 0;
  for (const int layers : layers_of_each_chunk(model, plan)) {
    Chunk& chunk = in_order.emplace_back();
    for (int count = 0; count < layers; ++count) {
      chunk.push_back(part_of_layer(model, layer++));
    }
  }
  in_order.front().insert(in_order.front().begin(), Part::Embedding);
  in_order.back().push_back(Part::Head);

  std::vector<std::vector<Chunk>> stages(plan.pp);
  for (int stage = 0; stage < plan.pp; ++stage) {
    for (const Seat& seat : seats_of(plan, stage)) {
      stages[stage].push_back(in_order[seat.position]);
    }
  }
  return stages;
}

Chunk prediction_parts(const Model& model) {
  Chunk parts;
  for (int depth = 0; depth < model.mtp_layers; ++depth) {
    parts.insert(parts.end(),
                 {Part::PredictionInput, part_of_layer(model, model.layers), Part::PredictionHead});
  }
  return parts;
}

}  // namespace lockstep::workloads
