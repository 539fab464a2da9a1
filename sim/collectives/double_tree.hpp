// Two binary trees over a group's domains, each carrying half of the buffer up and back down. A domain
// that is inside one tree is a leaf of the other, so none sends more than twice the buffer (Sanders, Speck
// and Träff, "Two-tree algorithms for full bandwidth broadcast, reduction and scan", 2009).
#pragma once

#include "sim/collectives/schedule.hpp"

namespace lockstep::sim {

/// Fills in a schedule's part between domains.
Schedule with_double_tree(Schedule inside_domains, const Shape& shape);

void add_double_tree(const Group& group, TrafficBuilder& builder);

}  // namespace lockstep::sim
