// The figures of the collective time model that come from measurements. build/fit_collectives fits them to
// analysis/measured/collectives.csv, prints them, and fails if those below differ.
#pragma once

#include "common/units.hpp"

namespace lockstep::sim {

/// What differs between GPU generations.
struct GenerationConstants {
  /// Starting and ending the collective's kernel.
  Seconds launch;
  /// The fixed cost of one chunk in a pipelined transfer, summed over the pipeline's depth.
  Seconds chunk;
  /// Payload over line rate on the scale-up interconnect.
  double scale_up_efficiency = 1;
};

struct CollectiveConstants {
  /// Also for older generations, and for other vendors' devices.
  GenerationConstants ampere;
  /// Also for Blackwell.
  GenerationConstants hopper;
  /// Of a reduction in the scale-up switch, relative to `scale_up_efficiency`.
  double hopper_switch_efficiency = 1;
  double blackwell_switch_efficiency = 1;
  Seconds scale_up_hop;
  /// Payload over line rate on InfiniBand and RoCE.
  double fabric_efficiency = 1;
  /// Relative to a ring, which keeps every link busy all the time.
  double tree_efficiency = 1;
  /// One step of a streaming ring that crosses the fabric, beyond the hop's own latency: the host's proxy
  /// thread must see the chunk and post it.
  Seconds proxy_step;
  /// Gathering and reducing one chunk at a level of a tree.
  Seconds tree_stage;
};

inline constexpr CollectiveConstants fitted_collective_constants = {
    .ampere = {.launch = 8.66 * microsecond, .chunk = 31.4 * microsecond, .scale_up_efficiency = 0.811},
    .hopper = {.launch = 4.55 * microsecond, .chunk = 13.7 * microsecond, .scale_up_efficiency = 0.844},
    .hopper_switch_efficiency = 0.843,
    .blackwell_switch_efficiency = 0.376,
    .scale_up_hop = 0.794 * microsecond,
    .fabric_efficiency = 0.952,
    .tree_efficiency = 0.688,
    .proxy_step = 5.01 * microsecond,
    .tree_stage = 54.8 * microsecond};

}  // namespace lockstep::sim
