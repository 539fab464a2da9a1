// The traffic of a class of channels, taken as that of one.
#pragma once

#include <span>
#include <vector>

#include "sim/replay/channels.hpp"

namespace lockstep::sim {

class JointPatterns {
 public:
  explicit JointPatterns(const Channels& channels);

  /// The sum of the members' patterns with this index, on the wires of the slowest. Its flow is measured as
  /// the first member's is. It is valid until the next call.
  const Pattern& of(std::span<const int> members, size_t pattern);

 private:
  const Channels& channels_;
  Pattern joint_;
  /// By link: where it is among the uses, or -1.
  std::vector<int> position_;
};

}  // namespace lockstep::sim
