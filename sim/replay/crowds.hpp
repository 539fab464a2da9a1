// The groups of one communicator run at about the same time, so their loads on a link add up.
#pragma once

#include <algorithm>
#include <vector>

#include "sim/replay/channels.hpp"

namespace lockstep::sim {

/// Calls `visit(channel, pattern, crowded)` for each pattern of each channel. `crowded` has, by link, its
/// time for one byte of the volume of each such pattern in the communicator.
template <class Visit>
void for_each_crowd(const Channels& channels, Visit visit) {
  std::vector<Seconds> crowded(channels.capacities.size());
  for (int first = 0, end = 0; first < std::ssize(channels.all); first = end) {
    size_t patterns = 0;
    for (;
         end < std::ssize(channels.all) && channels.all[end].communicator == channels.all[first].communicator;
         ++end) {
      patterns = std::max(patterns, channels.all[end].patterns.size());
    }
    for (size_t number = 0; number < patterns; ++number) {
      const auto for_each_pattern = [&](const auto& action) {
        for (int channel = first; channel < end; ++channel) {
          if (number < channels.all[channel].patterns.size()) {
            action(channel, channels.all[channel].patterns[number]);
          }
        }
      };
      for_each_pattern([&](int /*channel*/, const Pattern& pattern) {
        for (const Pattern::Use& use : pattern.uses) {
          crowded[use.link] += Bytes{use.weight * pattern.flow_per_byte} / channels.capacities[use.link];
        }
      });
      for_each_pattern([&](int channel, const Pattern& /*pattern*/) { visit(channel, number, crowded); });
      for_each_pattern([&](int /*channel*/, const Pattern& pattern) {
        std::ranges::for_each(pattern.uses, [&](const Pattern::Use& use) { crowded[use.link] = {}; });
      });
    }
  }
}

}  // namespace lockstep::sim
