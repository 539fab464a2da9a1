// The approximation's folding in time. A pipeline makes the same sends for every micro-batch, and they meet
// the same rivals. So SimGrid carries out the frequent sends only during windows that recur through the
// step, and in between each takes as long as it last did. Its mean would not do, because a gang waits for the
// unluckiest of its sends. Collectives and rare sends are always carried out, and so is a frequent send that
// meets one, since they come when they will and not in windows.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "sim/flows/flows.hpp"
#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

struct Sampling {
  /// From the start of one window to the start of the next.
  Seconds cycle;
  Seconds window;
  /// By class of channels.
  std::vector<bool> is_frequent;

  bool is_in_window(Seconds time) const { return std::fmod(time.value, cycle.value) < window.value; }
};

/// How many of some transfers cross each link.
class TrafficCount {
 public:
  explicit TrafficCount(size_t links = 0) : on_link_(links) {}

  void add(std::span<const Flows::Use> uses) {
    std::ranges::for_each(uses, [&](const Flows::Use& use) { ++on_link_[use.link]; });
  }
  void remove(std::span<const Flows::Use> uses) {
    std::ranges::for_each(uses, [&](const Flows::Use& use) { --on_link_[use.link]; });
  }
  bool crosses_any(std::span<const Flows::Use> uses) const {
    return std::ranges::any_of(uses, [&](const Flows::Use& use) { return on_link_[use.link] > 0; });
  }

 private:
  std::vector<int> on_link_;
};

/// Nothing if no send is frequent, or if links are so busy that other transfers would gain much from the
/// absence of those sends.
std::optional<Sampling> plan_sampling(const ReplaySetup& setup, const Partition& channel_classes);

}  // namespace lockstep::sim
