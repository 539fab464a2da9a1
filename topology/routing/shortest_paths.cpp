#include "topology/routing/shortest_paths.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::topology {
namespace {

/// 1 GiB of distances, enough for the largest torus. Beyond it they are forgotten, and searched for again.
constexpr size_t most_table_entries = size_t{1} << 28;

}  // namespace

ShortestPaths::ShortestPaths(Graph graph)
    : graph_(std::move(graph)), class_of_(graph_.vertices(), -1), choices_(graph_.vertices()) {}

void ShortestPaths::aim_at(int destination) {
  if (destination == destination_) {
    return;
  }
  destination_ = destination;
  ++aim_;
  chosen_arcs_.clear();

  int& twins = class_of_[destination];
  if (twins < 0) {
    const auto classes = static_cast<int>(class_by_neighbours_.size());
    twins = class_by_neighbours_.try_emplace(neighbours_of(destination), classes).first->second;
    tables_.resize(class_by_neighbours_.size());
  }
  if (tables_[twins].empty()) {
    if (table_entries_ + graph_.vertices() > most_table_entries) {
      tables_ = std::vector<std::vector<int>>(tables_.size());
      table_entries_ = 0;
    }
    tables_[twins] = graph_.distances_from(neighbours_of(destination));
    table_entries_ += graph_.vertices();
  }
  to_neighbours_ = tables_[twins].data();
}

std::vector<int> ShortestPaths::neighbours_of(int vertex) const {
  std::vector<int> neighbours;
  for (const Graph::Arc& arc : graph_.arcs(vertex)) {
    neighbours.push_back(arc.to);
  }
  std::sort(neighbours.begin(), neighbours.end());
  neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
  return neighbours;
}

const ShortestPaths::Choices& ShortestPaths::list_choices(int from) {
  const size_t first = chosen_arcs_.size();
  const int closer = distance(from) - 1;
  for (const Graph::Arc& arc : graph_.arcs(from)) {
    if (distance(arc.to) == closer) {
      chosen_arcs_.push_back(arc);
    }
  }
  return choices_[from] = {aim_, first, chosen_arcs_.size() - first};
}

}  // namespace lockstep::topology
