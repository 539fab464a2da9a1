// The memory that a training job needs. It needs no trace, so a plan search can ask thousands of times.
#pragma once

#include <vector>

#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/plan/stage_memory.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::workloads {

/// The copies that a framework keeps for mixed precision, beside Adam's moments.
enum class StateLayout {
  /// 16-bit weights and their gradients, with an FP32 master copy of the weights, as in DeepSpeed.
  MasterWeights,
  /// FP16 gradients get an FP32 copy too, as in Megatron.
  MasterWeightsAndGradients,
  /// The weights and gradients themselves are FP32, and are narrowed for use, as in PyTorch.
  Fp32Weights,
};

/// What a framework adds to the memory that the job itself needs.
struct MemoryHabits {
  StateLayout layout = StateLayout::MasterWeightsAndGradients;
  /// What its loss allocates for each logit, beside one FP32 copy.
  Bytes loss_buffers;
  bool has_slack = true;
};

/// One entry for each pipeline stage.
std::vector<StageMemory> training_memory(const Model& model, const Plan& plan, const Training& training,
                                         const MemoryHabits& habits = {});

}  // namespace lockstep::workloads
