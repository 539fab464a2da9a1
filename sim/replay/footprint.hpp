// From the links that one channel crosses to those that its whole class crosses in the folded network.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/sharing.hpp"

namespace lockstep::sim {

/// `members` is the size of the channel's class. The tightest held link comes first.
Footprint footprint_of(const Channel& channel, const Pattern& pattern, int members, const Channels& channels,
                       const Partition& link_classes, const std::vector<topology::Link>& links);

}  // namespace lockstep::sim
