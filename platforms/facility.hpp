// What a data centre draws beside its GPUs.
#pragma once

#include "common/input/keys.hpp"

namespace lockstep::platforms {

struct Facility {
  double host_watts_per_gpu = 0;
  double pue = 1;
};

void describe(Keys& keys, Facility& facility);

/// The power at the meter for one GPU that itself draws `gpu_watts`.
constexpr double metered_watts(const Facility& facility, double gpu_watts) {
  return (gpu_watts + facility.host_watts_per_gpu) * facility.pue;
}

}  // namespace lockstep::platforms
