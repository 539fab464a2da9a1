// What a GPU holds at its fullest moment. It needs no trace, so a plan search can ask thousands of times.
#pragma once

#include <vector>

#include "common/units.hpp"
#include "workloads/model.hpp"
#include "workloads/plan.hpp"
#include "workloads/training.hpp"

namespace lockstep::workloads {

/// Of one GPU in a pipeline stage. These are allocated bytes; what an allocator holds in reserve is left out.
struct StageMemory {
  /// Transformer layers, over all of the stage's virtual stages.
  int layers = 0;
  Bytes weights;
  Bytes gradients;
  /// Master weights and Adam's moments.
  Bytes optimizer;
  /// Kept for the backward passes that the schedule has yet to run.
  Bytes activations;
  Bytes kv_cache;
  /// Short-lived: gathered weights, gradients on their way, the working tensors of one layer.
  Bytes buffers;

  Bytes total() const { return weights + gradients + optimizer + activations + kv_cache + buffers; }
};

/// One entry for each pipeline stage.
std::vector<StageMemory> training_memory(const Model& model, const Plan& plan, const Training& training);

}  // namespace lockstep::workloads
