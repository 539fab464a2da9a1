// The rates of requests that a deployment sustains within latency targets.
#pragma once

#include <vector>

#include "analysis/load/sustain.hpp"
#include "common/progress.hpp"

namespace lockstep::analysis {

/// About how many rates `highest_rate` tries.
constexpr int usual_sizing_trials = 12;

struct Sizing {
  /// To within 2%. Absent if even a nearly idle server misses the targets.
  std::optional<RateTrial> highest;
  /// All that were tried, by rising rate.
  std::vector<RateTrial> trials;
};

/// Scales the stream's own pattern of arrivals, or a Poisson process if it has none. It starts at `guess`.
Sizing highest_rate(const Deployment& deployment, const workloads::RequestStream& stream, double guess,
                    const Progress& progress);

}  // namespace lockstep::analysis
