#include "workloads/schedules/schedule.hpp"

namespace lockstep::workloads {

Tasks tasks_of(Schedule schedule, const Pipeline& pipeline, int stage) {
  constexpr std::array schedules = {gpipe, one_forward_one_backward, zero_bubble};
  static_assert(schedules.size() == names(Schedule{}).size());
  return schedules[static_cast<size_t>(schedule)](pipeline, stage);
}

}  // namespace lockstep::workloads
