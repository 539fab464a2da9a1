// What becomes of a server when a load goes on and on. A server starts empty, which flatters a short run.
#pragma once

#include "analysis/load/deployment.hpp"

namespace lockstep::analysis {

/// A deployment under one rate.
struct RateTrial {
  enum class State {
    /// It answers as many requests as arrive.
    Settled,
    /// Its queues keep growing.
    Overloaded,
    /// It was still filling up when it missed the targets.
    Abandoned
  };

  double requests_per_s = 0;
  /// In the second half of the trial. For an overloaded server, that is all it can do.
  double answered_per_s = 0;
  double output_tokens_per_s = 0;
  /// At the targets' percentile.
  Seconds ttft;
  Seconds time_per_token;
  Seconds mean_time_per_token;
  State state = State::Settled;
  bool meets_targets = false;
  /// So few requests meet each other that fewer still would be served no faster.
  bool is_nearly_idle = false;
};

enum class Until { Settled, TargetsMissed };

/// Repeats the stream at `rate` until the server has settled or is clearly overloaded. The two halves of a
/// trial have the same requests and gaps, so it does not matter where in them a burst lies. `stream` must
/// have a rate. `progress` starts again if the trial must be made longer.
RateTrial sustain(const Deployment& deployment, const workloads::RequestStream& stream, double rate,
                  Until until, const Progress& progress = {});

}  // namespace lockstep::analysis
