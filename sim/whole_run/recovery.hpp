// How long a job of some size takes to restart.
#pragma once

#include <array>

#include "common/units.hpp"

namespace lockstep::sim {

enum class Recovery { Requeue, InPlace };
constexpr auto names(Recovery) {
  return std::array{"requeue", "in-place"};
}

/// Until the job is ready to load its checkpoint.
Seconds restart_time(Recovery recovery, int gpus);

}  // namespace lockstep::sim
