// Chooses the order in which each rank issues its tasks.
//
// Chakra runs a node whenever its dependencies allow; a stream runs in a fixed order. Sorting each rank by
// itself could put a kernel that needs a message ahead of one that the message's sender is waiting for,
// and could order a group's collectives differently on two members. So all ranks are sorted together, by
// list scheduling with rough durations: of the tasks that are ready, the first in the file's order goes.
// The result cannot deadlock, is the same on every cluster, and is the same for ranks that are alike.
#pragma once

#include <vector>

#include "common/errors.hpp"
#include "common/progress.hpp"
#include "workloads/formats/chakra/graph.hpp"

namespace lockstep::workloads::chakra {

struct IssueOrder {
  std::vector<std::vector<int>> tasks_of_rank;
  std::vector<int> groups_by_first_use;
};

/// Gives tasks that match the largest of their sizes. Throws an InputError that names ranks and nodes if
/// communication has no match, or waits in a circle.
IssueOrder choose_issue_order(Graph& graph, Warnings& warnings, const Progress& progress = {});

}  // namespace lockstep::workloads::chakra
