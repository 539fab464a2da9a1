// Replays that cost next to nothing, because they have one rank for each program and take the times of
// transfers from a table. They show how much a step depends on its network, and so how far the approximation
// may simplify that.
#pragma once

#include <functional>
#include <vector>

#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

class Rehearsal {
 public:
  /// Both must outlive it.
  Rehearsal(const ReplaySetup& setup, const Protocol& protocol);

  /// If each transfer had the network to itself.
  Seconds lone_step() const { return lone_step_; }

  /// By what share that step would grow if the transfers between domains took twice as long.
  double exposure() const;

  /// The same if each transfer that can meet others were late by `delay`, or by its own time if that is less.
  double cost_of_delay(Seconds delay) const;

  /// By what share the step is longer if some channels have bad luck than if they have good luck. With bad
  /// luck, each is as slow as the worst of its kind when its whole communicator sends at once. With good
  /// luck, each has the best wires of its kind, and the fabric never slows it. `is_chosen` is by channel.
  double cost_of_bad_luck(const std::vector<bool>& is_chosen) const;

 private:
  /// The extremes of one pattern, over the channels of a class. Times are for each byte of volume.
  struct Extremes {
    Wire best;
    Wire worst;
    /// On the tightest link.
    Seconds alone;
    Seconds crowded;
    /// It leaves its domain, or has a link in common with another communicator.
    bool can_meet = false;
  };
  /// What a rehearsal assumes about the transfers of one pattern.
  struct Conditions {
    Wire wire;
    /// The time on the tightest link, for each byte of volume.
    Seconds tightest;
    /// The bytes take twice their time, but at most this much longer.
    Seconds most_delay;
  };

  void measure_extremes();
  Seconds step_under(const std::function<Conditions(int channel_class, const Extremes&)>& conditions) const;

  const ReplaySetup& setup_;
  const Protocol& protocol_;
  /// It has no classes of links.
  Folding folding_;
  /// By class of channels, and then by pattern.
  std::vector<std::vector<Extremes>> extremes_;
  Seconds lone_step_;
};

}  // namespace lockstep::sim
