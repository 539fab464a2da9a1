// ZB-2p (Qi et al., arXiv 2401.10241): with the memory of 2p micro-batches, a stage fills the whole wait for
// its first gradient with forward passes, and the whole end of the step with postponed weight gradients.
//
// The paper searches for such an order from measured times. Here it follows from the passes' proportions. If
// they are all equal it is the paper's ZB-H2, whose bubble is (p - 1)(F + B - 2W), and so nothing.
#include <algorithm>
#include <cmath>
#include <utility>

#include "workloads/schedules/task_list.hpp"

namespace lockstep::workloads {

Tasks zero_bubble_2p(const Pipeline& pipeline, int stage) {
  const Proportions& cost = pipeline.proportions;
  const double round_trip = cost.forward + cost.input_gradients;
  const double budget = 2.0 * pipeline.stages;
  const int later_stages = pipeline.stages - 1 - stage;
  // Stages that cannot fill their wait still keep two passes apart, so that none waits for its neighbour.
  const double in_flight =
      std::min(1 + std::ceil(later_stages * round_trip / cost.forward), budget - 2 * stage);
  const double lag = std::min(std::round(stage * round_trip / cost.weight_gradients),
                              (budget - in_flight) / cost.postponed_memory);

  TaskList list(pipeline.micro_batches, {0});
  for (int ahead = 1; ahead < in_flight; ++ahead) {
    list.forward(0);
  }
  for (int micro_batch = 0; micro_batch < pipeline.micro_batches; ++micro_batch) {
    list.forward(0);
    list.input_gradients(0);
    list.catch_up(static_cast<int>(lag));
  }
  return std::move(list).finish();
}

}  // namespace lockstep::workloads
