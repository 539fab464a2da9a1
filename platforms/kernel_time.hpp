// What a kernel of a given shape costs on a GPU under a software profile. docs/hardware.md has the model.
#pragma once

#include "common/kernel.hpp"
#include "common/units.hpp"
#include "platforms/kernel_constants.hpp"

namespace lockstep::platforms {

struct Gpu;
struct Tuning;

/// Of PCIe's line rate, after packet headers and flow control. An estimate.
constexpr double host_link_efficiency = 0.8;

/// The time of a kernel that has the GPU to itself. Arithmetic in a precision that the GPU lacks is priced
/// at its 16-bit rate; check_precision is there to refuse it beforehand.
///
/// Under an ideal profile, matrix work takes model_flops / peak, a pass through memory nothing, and a host
/// copy its size over the line rate. A Timed kernel always keeps the time that it gives.
Seconds kernel_time(const Kernel& kernel, const Gpu& gpu, const Tuning& tuning,
                    const KernelConstants& constants = fitted_kernel_constants);

}  // namespace lockstep::platforms
