// What the clients saw of one run of a server. The definitions are those of vLLM's benchmark.
#pragma once

#include <optional>
#include <vector>

#include "common/units.hpp"
#include "sim/serving/server.hpp"
#include "workloads/serving/stream.hpp"

namespace lockstep::analysis {

/// A time for each request.
class Durations {
 public:
  Durations() = default;
  explicit Durations(std::vector<Seconds> times);

  /// Both are 0 if there is no time. Percentiles are interpolated, as NumPy's are.
  Seconds mean() const { return mean_; }
  Seconds percentile(double percent) const;

 private:
  std::vector<Seconds> sorted_;
  Seconds mean_;
};

struct LoadFigures {
  /// Means over the requests.
  double input_tokens = 0;
  double output_tokens = 0;
  /// At which they were sent, if they came at their own pace.
  std::optional<double> offered_requests_per_s;
  /// These two are over the whole run, with its ramp and its drain.
  double requests_per_s = 0;
  double output_tokens_per_s = 0;

  Durations ttft;
  /// Of the requests that have a second token.
  Durations time_per_token;
  Durations latency;
  Durations queueing;
  Durations cache_transfer;

  double preemptions = 0;
  /// The fraction of the prompts' tokens that came from the prefix cache.
  double prefix_hit_rate = 0;

  bool meets(const workloads::LatencyTargets& targets) const;
};

LoadFigures figures_of(const sim::Service& service, const workloads::RequestStream& stream);

/// A server starts empty, so a run shows its steady state only if requests arrive for many times as long as
/// one takes. This is how many requests that needs at `rate`.
double requests_to_settle(const LoadFigures& figures, double rate);

}  // namespace lockstep::analysis
