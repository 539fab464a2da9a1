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
  /// Both must outlive it.
  Rehearsal(const ReplaySetup& setup, std::span<const JobTraffic> jobs);

  /// If each transfer had the network to itself.
  Seconds lone_step() const { return lone_step_; }

  /// By what share that step would grow if the transfers between domains took twice as long.
  double exposure() const;

  /// By what share the step is longer if some channels have bad luck than if they have good luck. With bad
  /// luck, each is as slow as the worst of its kind when its whole communicator sends at once. With good
  /// luck, each has the best wires of its kind, and the fabric never slows it. `is_meant` is by channel.
  double cost_of_bad_luck(const std::vector<bool>& is_meant) const;

 private:
  /// The extremes of one pattern, over the channels of a class. Times are for each byte of volume.
  struct Extremes {
    Wire best;
    Wire worst;
    /// On the tightest link.
    Seconds alone;
    Seconds crowded;
  };
  /// Under which a pattern's transfers run.
  struct Conditions {
    Wire wire;
    /// The time on the tightest link, for each byte of volume.
    Seconds tightest;
    /// A factor on the time of the bytes.
    double stretch = 1;
  };

  void measure_extremes();
  Seconds step_stretched_by(double factor) const;
  Seconds step_under(const std::function<Conditions(int channel_class, const Extremes&)>& conditions) const;

  const ReplaySetup& setup_;
  std::span<const JobTraffic> jobs_;
  /// It has no classes of links.
  Folding folding_;
  /// By class of channels, and then by pattern.
  std::vector<std::vector<Extremes>> extremes_;
  Seconds lone_step_;
};

}  // namespace lockstep::sim
