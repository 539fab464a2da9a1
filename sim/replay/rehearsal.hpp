// Replays that cost next to nothing, because they have one rank for each program and take the times of
// transfers from a table. They show how much a step depends on its network, and so how far the approximation
// may simplify that.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

class Rehearsal {
 public:
  /// The setup and the jobs must outlive it. Of several jobs, each is rehearsed by itself, and the highest
  /// answer counts.
  Rehearsal(const ReplaySetup& setup, std::span<const JobTraffic> jobs, const Progress& progress = {});

  /// By what share the step would grow if the transfers between domains took twice as long as they do alone.
  double exposure() const { return exposure_; }

  /// The same if each transfer met all the others of its communicator.
  double cost_of_crowding() const;

  struct BadLuck {
    double of_groups = 0;
    double of_pairs = 0;
  };
  /// By what share the step is longer if some channels have bad luck than if they have good luck. With bad
  /// luck, each is as slow as the worst of its kind when its whole communicator sends at once. With good
  /// luck, each has the best wires of its kind, and the fabric never slows it. `is_chosen` is by class.
  BadLuck cost_of_bad_luck(const Partition& channels, const std::vector<bool>& is_chosen) const;

  /// By what share the step is longer if the members of a gang wait for its slowest GPU before they send,
  /// than if they go ahead and leave it the links.
  double cost_of_stagger(const Folding& gangs) const;

 private:
  /// The extremes of one pattern, over the channels of a class. Times are for each byte of volume.
  struct Extremes {
    Wire best;
    Wire worst;
    /// On the tightest link.
    Seconds alone;
    Seconds crowded;
  };
  /// What a rehearsal assumes about the transfers of one pattern.
  struct Conditions {
    Wire wire;
    /// The time on the tightest link, for each byte of volume.
    Seconds tightest;
    /// The factor on the time of the bytes.
    double slowdown = 1;
  };

  using Assumption = std::function<Conditions(int channel, const Extremes&)>;

  void measure_extremes();
  /// By job. `folding` may split the rehearsal's own classes.
  std::vector<Seconds> steps_under(const Assumption& assumption, const ReplaySetup& setup,
                                   const Folding& folding) const;
  std::vector<Seconds> steps_under(const Assumption& assumption) const {
    return steps_under(assumption, setup_, folding_);
  }

  /// Each transfer meets all the others of its communicator.
  std::vector<Seconds> crowded_steps() const;

  const ReplaySetup& setup_;
  std::span<const JobTraffic> jobs_;
  /// It has no classes of links.
  Folding folding_;
  /// By class of channels, and then by pattern.
  std::vector<std::vector<Extremes>> extremes_;
  /// By job, if each transfer had the network to itself.
  std::vector<Seconds> lone_steps_;
  double exposure_ = 0;
  mutable Meter rehearsed_;
};

}  // namespace lockstep::sim
