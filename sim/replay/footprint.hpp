// From the links that one channel crosses to those that its whole class crosses in the folded network.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/sharing.hpp"

namespace lockstep::sim {

/// Of a class of channels, with `joint` as their joint pattern of index `pattern`. The tightest held link
/// comes first.
Footprint footprint_of(std::span<const int> members, size_t pattern, const Pattern& joint,
                       const Channels& channels, const Partition& link_classes,
                       const std::vector<topology::Link>& links);

}  // namespace lockstep::sim
