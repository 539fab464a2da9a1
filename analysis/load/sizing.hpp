// The rates of requests that a deployment sustains within latency targets.
#pragma once

#include <functional>
#include <vector>

#include "analysis/load/deployment.hpp"

namespace lockstep::analysis {

/// A deployment under one rate, kept up until it has settled.
struct RateTrial {
  double requests_per_s = 0;
  double output_tokens_per_s = 0;
  /// At the targets' percentile.
  Seconds ttft;
  Seconds time_per_token;
  Seconds mean_time_per_token;
  bool is_overloaded = false;
  bool meets_targets = false;
  /// So few requests meet each other that fewer still would be served no faster.
  bool is_nearly_idle = false;
};

/// `stream` must have a rate, and the deployment's scenario targets.
RateTrial sustain(const Deployment& deployment, const workloads::RequestStream& stream, double rate);

struct Sizing {
  /// To within 2%. Absent if even a nearly idle server misses the targets.
  std::optional<RateTrial> highest;
  /// All that were tried, by rising rate.
  std::vector<RateTrial> trials;
};

/// Scales the stream's own pattern of arrivals, or a Poisson process if it has none. It starts at `guess`.
Sizing highest_rate(const Deployment& deployment, const workloads::RequestStream& stream, double guess,
                    const std::function<void(double)>& progress);

}  // namespace lockstep::analysis
