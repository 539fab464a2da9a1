// What a GPU holds at its fullest moment, in training or in inference.
#pragma once

#include "common/units.hpp"

namespace lockstep::workloads {

/// Of one GPU in a pipeline stage.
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

  /// Blocks that the allocator has kept after they were freed, and that nothing else fits into.
  Bytes slack;
  /// The groups in which it communicates, for each of which NCCL has buffers.
  int groups = 0;

  /// What is allocated.
  Bytes total() const { return weights + gradients + optimizer + activations + kv_cache + buffers; }
};

}  // namespace lockstep::workloads
