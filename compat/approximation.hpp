// Two simplifications that release 0.1's approximation made. The replay no longer does.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "sim/replay/crowds.hpp"

namespace lockstep::sim {

/// A value for the `last_share` of Flows.
constexpr double unshared_tail = 1.0 / 64;

/// Each all-to-all then holds only its 16 most crowded links of each role.
inline void release_unlikely_links(Channels& channels, const topology::Router& router) {
  for_each_crowd(channels, [&](int channel, size_t number, const std::vector<Seconds>& crowded) {
    Pattern& pattern = channels.all[channel].patterns[number];
    std::vector<Pattern::Use*> uses;
    for (Pattern::Use& use : pattern.uses) {
      if (pattern.independent && use.held) {
        uses.push_back(&use);
      }
    }
    std::ranges::stable_sort(uses, std::greater{}, [&](const auto* use) { return crowded[use->link]; });
    std::map<topology::LinkRole, int> held;
    for (Pattern::Use* use : uses) {
      use->held = ++held[router.links()[use->link].role] <= 16;
    }
  });
}

/// The nearest point of a grid whose spacing is at most 1/16 of the duration, but never before `now`.
inline Seconds rounded_start(Seconds start, Seconds duration, Seconds now) {
  const double spacing = std::ldexp(1, std::ilogb(duration.value / 16));
  return std::max(Seconds{std::round(start.value / spacing) * spacing}, now);
}

}  // namespace lockstep::sim
