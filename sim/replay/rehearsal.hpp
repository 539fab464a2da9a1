// Replays in which transfers take known times, and so need no solver. They show how much a step depends on
// its network, and therefore how far the approximation can be trusted with it.
#pragma once

#include <optional>

#include "sim/replay/folded_network.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

class Rehearsal {
 public:
  /// All three must outlive it. The network must be idle whenever it is asked, and is left as it was.
  Rehearsal(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network)
      : setup_(setup), folding_(folding), network_(network) {}

  /// The step if each transfer had the network to itself.
  Seconds lone_step();
  /// By what share that step would grow if the transfers between domains took twice as long.
  double exposure();
  /// Whether the network's last replay, which took `step`, owes too much to the congestion of channels that
  /// gangs have joined although their routes differ.
  bool casts_doubt_on(Seconds step);

 private:
  Seconds step_at(FoldedNetwork::Pace pace);

  const ReplaySetup& setup_;
  const Folding& folding_;
  FoldedNetwork& network_;
  std::optional<Seconds> lone_step_;
};

}  // namespace lockstep::sim
