#include "workloads/schedules/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep::workloads {

Tasks tasks_of(Schedule schedule, const Pipeline& pipeline, int stage) {
  constexpr std::array schedules = {
      gpipe, one_forward_one_backward, zero_bubble, zero_bubble_2p, zero_bubble_v, dualpipe, dualpipe_v};
  static_assert(schedules.size() == names(Schedule{}).size());
  return schedules[static_cast<size_t>(schedule)](pipeline, stage);
}

int tasks_carried_over(Schedule schedule, const Pipeline& pipeline, int stage) {
  if (!carries_over(schedule)) {
    return 0;
  }
  const Tasks tasks = tasks_of(schedule, pipeline, stage);
  const auto is_awaited = [](const Task& task) { return task.pass != Pass::WeightGradients; };
  const auto trailing = std::find_if(tasks.rbegin(), tasks.rend(), is_awaited) - tasks.rbegin();
  // The first stage carries over one task, and each later stage waits one forward pass longer.
  const double waiting = stage * pipeline.proportions.forward / pipeline.proportions.weight_gradients;
  return static_cast<int>(std::min(1 + std::round(waiting), static_cast<double>(trailing)));
}

}  // namespace lockstep::workloads
