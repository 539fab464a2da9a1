#include "sim/replay/joint_patterns.hpp"

#include <algorithm>

namespace lockstep::sim {

JointPatterns::JointPatterns(const Channels& channels)
    : channels_(channels), position_(channels.capacities.size(), -1) {}

const Pattern& JointPatterns::of(std::span<const int> members, size_t pattern) {
  const Pattern& first = channels_.all[members.front()].patterns[pattern];
  if (members.size() == 1) {
    return first;
  }
  joint_ = first;
  joint_.uses.clear();
  for (const int member : members) {
    const Pattern& own = channels_.all[member].patterns[pattern];
    joint_.wire = slower_of(joint_.wire, own.wire);
    const double factor = own.flow_per_byte / first.flow_per_byte;
    for (const Pattern::Use& use : own.uses) {
      if (position_[use.link] < 0) {
        position_[use.link] = static_cast<int>(joint_.uses.size());
        joint_.uses.push_back({use.link, false, 0});
      }
      Pattern::Use& sum = joint_.uses[position_[use.link]];
      sum.held = sum.held || use.held;
      sum.weight += use.weight * factor;
    }
  }
  for (const Pattern::Use& use : joint_.uses) {
    position_[use.link] = -1;
  }
  return joint_;
}

}  // namespace lockstep::sim
