// The built-in GPUs, for tests.
#pragma once

#include <string>

#include "common/input/presets.hpp"
#include "platforms/gpu.hpp"

namespace lockstep::platforms {

inline Gpu gpu_named(const std::string& name) {
  return read_preset<Gpu>(resources(), "gpu", name);
}

}  // namespace lockstep::platforms
