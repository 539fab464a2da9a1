// Decides how much of a job is replayed: folded or not, and exactly or approximately.
#pragma once

#include "sim/replay/approximation.hpp"
#include "sim/replay/folding.hpp"
#include "sim/replay/replay.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

struct Reduction {
  Folding folding;
  bool approximate = false;
  /// Known only if the options left the choice open.
  std::optional<ExactCost> exact_cost;
};

/// `channels` are those of the setup, and the approximation changes them. Throws InputError if the replay
/// would still be too long.
Reduction reduce(const ReplaySetup& setup, Channels& channels, const ReplayOptions& options);

}  // namespace lockstep::sim
