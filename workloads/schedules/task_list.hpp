// One stage's tasks in the making, for the schedules that are written as a series of phases.
#pragma once

#include <deque>
#include <vector>

#include "workloads/schedules/schedule.hpp"

namespace lockstep::workloads {

/// Each call adds the next micro-batch's pass through a chunk, or nothing once all have had theirs.
class TaskList {
 public:
  /// The micro-batches of each chunk are numbered from its entry of `firsts`.
  TaskList(int micro_batches, const std::vector<int>& firsts);

  void forward(int chunk);
  void backward(int chunk);
  /// A forward pass through one chunk and a backward pass through another.
  void pair(int forward_chunk, int backward_chunk, bool run_together);
  /// Postpones the weights' gradients.
  void input_gradients(int chunk);
  /// Catches up on the oldest postponed ones, until no more than `left` remain.
  void catch_up(int left);
  void catch_up_once();

  /// Catches up on all that is left.
  Tasks finish() &&;

 private:
  struct Progress {
    int forward = 0;
    int backward = 0;
    int end = 0;
  };

  std::vector<Progress> chunks_;
  std::deque<Task> postponed_;
  Tasks tasks_;
};

}  // namespace lockstep::workloads
