// The figures of the collective time model that come from measurements. build/fit_collectives fits them to
// the two tables of collectives in analysis/measured/, prints them, and fails if those below differ.
#pragma once

#include "common/units.hpp"

namespace lockstep::sim {

/// A NIC of 400 Gb/s.
inline constexpr ByteRate tree_stage_rate = 50 * gigabyte_per_second;

/// What differs between GPU generations.
struct GenerationConstants {
  /// Starting and ending the collective's kernel.
  Seconds launch;
  /// The fixed cost of one chunk in a pipelined transfer, summed over the pipeline's depth.
  Seconds chunk;
  /// Payload over line rate on the scale-up interconnect.
  double scale_up_efficiency = 1;
};

/// The work that one streaming multiprocessor does on each copy of a token that it handles.
struct CopyConstants {
  Seconds fixed;
  /// For each MB of the copy.
  Seconds per_megabyte;
};

/// Of the libraries that move tokens to experts. build/fit_dispatch fits them to
/// analysis/measured/dispatch.csv.
struct DispatchConstants {
  CopyConstants deepep;
  CopyConstants hybrid_ep;
  /// Shares of the rates that NCCL reaches on the same links.
  double scale_up_efficiency = 1;
  double nic_efficiency = 1;
  /// What a call takes beside its bytes.
  Seconds latency;
  Seconds low_latency;
};

inline constexpr DispatchConstants fitted_dispatch_constants = {
    .deepep = {.fixed = 0.182 * microsecond, .per_megabyte = 36.1 * microsecond},
    .hybrid_ep = {.fixed = 0.229 * microsecond, .per_megabyte = 5.46 * microsecond},
    .scale_up_efficiency = 0.934,
    .nic_efficiency = 0.866,
    .latency = 39.3 * microsecond,
    .low_latency = 33.7 * microsecond};

struct CollectiveConstants {
  /// Also for older generations, and for other vendors' devices.
  GenerationConstants ampere;
  /// Blackwell has the same times.
  GenerationConstants hopper;
  /// Of a reduction in the scale-up switch, relative to `scale_up_efficiency`.
  double hopper_switch_efficiency = 1;
  double blackwell_switch_efficiency = 1;
  Seconds scale_up_hop;
  /// Payload over line rate on InfiniBand and RoCE.
  double fabric_efficiency = 1;
  /// Of a tree, relative to a ring, which keeps every link busy all the time. Between two domains nothing
  /// is forwarded, and a tree fills its links too.
  double tree_efficiency = 1;
  /// One step of a streaming ring that crosses the fabric, beyond the hop's own latency: the host's proxy
  /// thread must see the chunk and post it.
  Seconds proxy_step;
  /// The size of one tree's full chunk, as the time that it takes at `tree_stage_rate`.
  Seconds tree_stage;
  double blackwell_scale_up_efficiency = 1;
  /// A further factor on a reduction in the scale-up switch whose inputs lie in several nodes.
  double rack_switch_efficiency = 1;
  /// As GenerationConstants::chunk for a reduction in the scale-up switch, which moves a chunk for each
  /// input.
  Seconds switch_chunk;
  /// What an all-to-all takes for each peer in another domain, beyond `scale_up_hop`.
  Seconds remote_peer;
  DispatchConstants dispatch = fitted_dispatch_constants;
};

inline constexpr CollectiveConstants fitted_collective_constants = {
    .ampere = {.launch = 8.66 * microsecond, .chunk = 31.4 * microsecond, .scale_up_efficiency = 0.811},
    .hopper = {.launch = 4.59 * microsecond, .chunk = 12.3 * microsecond, .scale_up_efficiency = 0.833},
    .hopper_switch_efficiency = 0.883,
    .blackwell_switch_efficiency = 0.803,
    .scale_up_hop = 0.795 * microsecond,
    .fabric_efficiency = 0.952,
    .tree_efficiency = 0.903,
    .proxy_step = 5.23 * microsecond,
    .tree_stage = 22.9 * microsecond,
    .blackwell_scale_up_efficiency = 0.786,
    .rack_switch_efficiency = 0.842,
    .switch_chunk = 3.03 * microsecond,
    .remote_peer = 3.16 * microsecond};

}  // namespace lockstep::sim
