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

  /// By what share the step grows if some channels take as long as the unluckiest of their kind, when all
  /// the groups of its communicator send at once, instead of having the best wires to themselves.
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
  /// Given the class, and its extremes for an exchange: the wire, the time on the tightest link, and a factor
  /// on the time of the bytes.
  struct Conditions {
    Wire wire;
    Seconds tightest;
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
