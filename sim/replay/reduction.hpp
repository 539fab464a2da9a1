// Decides how much of a job is replayed: folded or not, and exactly or approximately.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/sampling.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

struct Reduction {
  Folding folding;
  std::optional<Sampling> sampling;
  /// It needs the approximation, whether or not it was given it.
  bool is_large = false;
  /// As in Replay.
  bool is_rough = false;

  bool is_approximate() const { return folding.gangs || sampling; }
};

/// A longer replay is refused.
constexpr double most_replayed_steps = 1e9;

/// Those of one rank of each class.
double steps_to_replay(const ReplaySetup& setup, const Partition& ranks);

/// `approximate` is as in ReplayOptions. Throws InputError if the replay would still be too long.
Reduction reduce(const ReplaySetup& setup, std::span<const JobTraffic> jobs, std::optional<bool> approximate,
                 const Progress& progress = {});

/// Gives each rank a class of its own, and in an exact replay each channel and link. The choice of the
/// approximation stays, so that both replays give one answer. Throws as `reduce` does.
void unfold(const ReplaySetup& setup, Reduction& reduction);

}  // namespace lockstep::sim
