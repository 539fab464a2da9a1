// The shortest paths through a graph of switches, towards one destination at a time.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "topology/graph/graph.hpp"

namespace lockstep::topology {

/// Distances are searched for when first needed, and kept. Twins, which are vertices with the same
/// neighbours, share one search: so a fat tree takes one for each pod, not one for each leaf.
class ShortestPaths {
 public:
  explicit ShortestPaths(Graph graph);

  const Graph& graph() const { return graph_; }

  void aim_at(int destination);

  /// The same for all twins of the destination.
  int twin_class() const { return class_of_[destination_]; }

  /// Edges from a vertex to the destination, or Graph::unreachable.
  int distance(int from) const {
    if (from == destination_) {
      return 0;
    }
    return to_neighbours_[from] == Graph::unreachable ? Graph::unreachable : to_neighbours_[from] + 1;
  }

  /// The arcs that lead a step closer, valid until the next call. `from` must reach the destination.
  std::span<const Graph::Arc> next_arcs(int from) {
    const Choices& choices = choices_[from].aim == aim_ ? choices_[from] : list_choices(from);
    return {chosen_arcs_.data() + choices.first, choices.count};
  }

 private:
  struct Choices {
    std::uint64_t aim = 0;
    size_t first = 0;
    size_t count = 0;
  };

  std::vector<int> neighbours_of(int vertex) const;
  const Choices& list_choices(int from);

  Graph graph_;
  std::map<std::vector<int>, int> class_by_neighbours_;
  /// -1 until the vertex has been a destination.
  std::vector<int> class_of_;
  /// For each class of twins, every vertex's distance to the nearest of their neighbours.
  std::vector<std::vector<int>> tables_;
  size_t table_entries_ = 0;

  int destination_ = -1;
  const int* to_neighbours_ = nullptr;
  /// Counts the changes of destination, each of which outdates `choices_`.
  std::uint64_t aim_ = 0;
  std::vector<Choices> choices_;
  /// Those of earlier destinations, by the class of twins and the vertex.
  std::unordered_map<std::int64_t, Choices> choices_for_twins_;
  std::vector<Graph::Arc> chosen_arcs_;
};

}  // namespace lockstep::topology
