// Sorts one rank's nodes so that each follows its dependencies, which in a file may point forward.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "workloads/formats/chakra/file.hpp"
#include "workloads/formats/chakra/graph.hpp"

namespace lockstep::workloads::chakra {

struct SortedNodes {
  /// Positions in the file. Among nodes that are free to go, the lowest id goes first, as in ASTRA-sim.
  std::vector<int> order;
  /// Of both kinds, by position in the file.
  TaskLists dependencies;
  /// Those on nodes that are not in the file. They are common in PyTorch's traces.
  int dangling_control_dependencies = 0;
};

/// Throws InputError for a repeated id, a data dependency on no node, or a cycle.
SortedNodes sort_nodes(const std::deque<Node>& nodes);

/// For messages: `node 7 "attention"`.
std::string mention(const Node& node);

}  // namespace lockstep::workloads::chakra
