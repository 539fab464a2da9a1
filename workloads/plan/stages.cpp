#include "workloads/plan/stages.hpp"

#include <algorithm>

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

PipelineShape shape_of(Schedule schedule) {
  if (schedule == Schedule::ZeroBubbleV || schedule == Schedule::DualPipeV) {
    return PipelineShape::V;
  }
  return schedule == Schedule::DualPipe ? PipelineShape::TwoWay : PipelineShape::Loop;
}

std::vector<Seat> seats_of(const Plan& plan, int stage) {
  const int last = plan.pp * plan.virtual_stages - 1;
  switch (shape_of(plan.schedule)) {
    case PipelineShape::V: {
      const bool turns = stage == plan.pp - 1;
      return {{stage, false, stage > 0, !turns}, {last - stage, true, !turns, stage > 0}};
    }
    case PipelineShape::TwoWay: {
      const int earlier = std::min(stage, last - stage);
      return {{earlier, earlier != stage, earlier > 0, true},
              {last - earlier, earlier == stage, true, earlier > 0}};
    }
    case PipelineShape::Loop:
      break;
  }
  std::vector<Seat> seats;
  for (int position = stage; position <= last; position += plan.pp) {
    seats.push_back({position, false, plan.pp > 1 && position > 0, plan.pp > 1 && position < last});
  }
  return seats;
}

int stage_of_position(const Plan& plan, int position) {
  const bool returning = shape_of(plan.schedule) == PipelineShape::V && position >= plan.pp;
  return returning ? 2 * plan.pp - 1 - position : position % plan.pp;
}

bool ends_share_a_stage(const Plan& plan) {
  return plan.pp == 1 || shape_of(plan.schedule) != PipelineShape::Loop;
}

}  // namespace lockstep::workloads
