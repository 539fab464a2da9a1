// How a pipeline cuts the model into pp × virtual_stages chunks, and which stage holds each.
#pragma once

#include <vector>

#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"

namespace lockstep::workloads {

/// In the model's order. Unless the plan lists them, counts differ by at most one, and the chunks that also
/// hold the embedding or the head are the last to get an extra layer.
std::vector<int> layers_of_each_chunk(const Model& model, const Plan& plan);

/// The way that a micro-batch takes through the stages. `Loop` goes from the first to the last, once for each
/// chunk. `V` goes there and back. `TwoWay` is two pipelines in opposite directions, each with its own
/// weights.
enum class PipelineShape { Loop, V, TwoWay };

PipelineShape shape_of(Schedule schedule);

/// One of the chunks that a stage holds.
struct Seat {
  /// In the model's order.
  int position = 0;
  /// Forward passes move from here toward the earlier stages.
  bool returning = false;
  /// Whether another stage holds the chunk before it, and the one after it.
  bool receives = false;
  bool sends = false;
};

/// In the order in which the schedule numbers the stage's chunks.
std::vector<Seat> seats_of(const Plan& plan, int stage);

/// Of the two stages that hold it in a two-way pipeline, that of the first direction.
int stage_of_position(const Plan& plan, int position);

/// Whether the stage with the embedding also has the head.
bool ends_share_a_stage(const Plan& plan);

}  // namespace lockstep::workloads
