// Pipeline schedules: the order in which one stage works through its passes. They hold no times, and
// bubbles come out of the replay. A new schedule is a file here and a line in the table in schedule.cpp.
//
// All stages must take the forward passes that go one way in the same order, and the backward passes too,
// because sends and receives match in the order of issue. plan/stages.hpp says which stage holds which chunk.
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
  /// A forward pass that can run together with the next task, a backward pass of another micro-batch.
  bool paired = false;
};

using Tasks = std::vector<Task>;

/// What the passes cost relative to each other, for the schedules that are cut to fit them.
struct Proportions {
  double forward = 1;
  double input_gradients = 1;
  double weight_gradients = 1;
  /// The memory that a postponed pass of weight gradients holds, over what a forward pass leaves.
  double postponed_memory = 1;
};

struct Pipeline {
  int stages = 1;
  /// On each stage.
  int chunks = 1;
  int micro_batches = 1;
  /// Passes are to run in pairs where the schedule allows.
  bool pairs = false;
  Proportions proportions;
};

Tasks tasks_of(Schedule schedule, const Pipeline& pipeline, int stage);

/// Under some schedules the stages do not wait for each other before they update their weights, so a later
/// stage is still at work on one step while the next step's first pass is on its way.
constexpr bool carries_over(Schedule schedule) {
  return schedule == Schedule::ZeroBubble2p || schedule == Schedule::ZeroBubbleV;
}

/// How many of a stage's last tasks fall into that time.
int tasks_carried_over(Schedule schedule, const Pipeline& pipeline, int stage);

Tasks gpipe(const Pipeline& pipeline, int stage);
Tasks one_forward_one_backward(const Pipeline& pipeline, int stage);
Tasks zero_bubble(const Pipeline& pipeline, int stage);
Tasks zero_bubble_2p(const Pipeline& pipeline, int stage);
Tasks zero_bubble_v(const Pipeline& pipeline, int stage);
Tasks dualpipe(const Pipeline& pipeline, int stage);
Tasks dualpipe_v(const Pipeline& pipeline, int stage);

}  // namespace lockstep::workloads
