// How long a small message takes, end to end.
#pragma once

#include "common/units.hpp"
#include "topology/network/fabric_spec.hpp"

namespace lockstep::topology {

// The figures are for 64 bytes, as DeepSeek gave them at ISCA 2025 (read second-hand): 3.3 µs over NVLink;
// 2.8 µs through one InfiniBand switch and 3.7 µs through three; 3.6 and 5.6 µs with RoCE.

constexpr Seconds scale_up_latency = 3.3 * microsecond;

struct FabricLatency {
  Seconds base;
  Seconds per_switch;

  Seconds through(int switches) const { return base + per_switch * switches; }
};

inline FabricLatency latency_of(const FabricSpec& spec) {
  constexpr FabricLatency infiniband{2.35 * microsecond, 0.45 * microsecond};
  constexpr FabricLatency roce{2.6 * microsecond, 1.0 * microsecond};
  const FabricLatency& usual = spec.technology == Technology::Roce ? roce : infiniband;
  return {spec.base_latency.value_or(usual.base), spec.switch_latency.value_or(usual.per_switch)};
}

}  // namespace lockstep::topology
