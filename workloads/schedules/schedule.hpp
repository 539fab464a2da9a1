// Pipeline schedules: the order in which one stage works through its passes. They hold no times; bubbles
// come out of the replay. A new schedule is a file here and a line in the table in schedule.cpp.
//
// All stages must take the forward passes in the same order, and the backward passes too, because sends
// and receives match in the order of issue.
#pragma once

#include <array>
#include <vector>

#include "workloads/plan/plan.hpp"

namespace lockstep::workloads {

/// `Backward` computes all gradients. A schedule may instead run its two halves apart: the gradient of the
/// inputs, which the previous stage waits for, and those of the weights, which nobody does.
enum class Pass { Forward, Backward, InputGradients, WeightGradients };
constexpr auto names(Pass) {
  return std::array{"forward", "backward", "backward", "weights"};
}

struct Task {
  Pass pass = Pass::Forward;
  int micro_batch = 0;
  /// Among the stage's own.
  int chunk = 0;
};

using Tasks = std::vector<Task>;

struct Pipeline {
  int stages = 1;
  /// On each stage.
  int chunks = 1;
  int micro_batches = 1;
};

Tasks tasks_of(Schedule schedule, const Pipeline& pipeline, int stage);

Tasks gpipe(const Pipeline& pipeline, int stage);
Tasks one_forward_one_backward(const Pipeline& pipeline, int stage);
Tasks zero_bubble(const Pipeline& pipeline, int stage);

}  // namespace lockstep::workloads
