// The approximation's folding in time. A pipeline makes the same sends for every micro-batch, and they meet
// the same rivals. So SimGrid carries out the frequent sends only during windows that recur through the
// step, and in between each takes as long as it last did. Its mean would not do, because a gang waits for the
// unluckiest of its sends. Collectives and rare sends are always carried out.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

struct Sampling {
  /// From the start of one window to the start of the next.
  Seconds cycle;
  Seconds window;
  /// By class of channels.
  std::vector<bool> is_frequent;

  bool leaves_out(int channel, Seconds start) const {
    return is_frequent[channel] && std::fmod(start.value, cycle.value) >= window.value;
  }
};

/// Nothing if no send is frequent, or if links are so busy that other transfers would gain much from the
/// absence of those sends.
std::optional<Sampling> plan_sampling(const ReplaySetup& setup, const Partition& channel_classes);

}  // namespace lockstep::sim
