// Decides how much of a job is replayed: folded or not, and exactly or approximately.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/sampling.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

struct Reduction {
  Folding folding;
  bool approximate = false;
  /// These two are for a single job. A period of zero has every change solved.
  Seconds solving_period;
  std::optional<Sampling> sampling;
};

/// `channels` are those of the setup, and the approximation changes them. Throws InputError if the replay
/// would still be too long.
Reduction reduce(const ReplaySetup& setup, Channels& channels, std::span<const JobTraffic> jobs,
                 std::optional<bool> approximate);

/// Gives each rank a class of its own, and in an exact replay each channel and link. The choice of the
/// approximation stays, so that both replays give one answer. Throws as `reduce` does.
void unfold(const ReplaySetup& setup, Reduction& reduction);

}  // namespace lockstep::sim
