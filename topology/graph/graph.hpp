// An undirected graph of devices, and the searches that routing and reports need. It is a Boost graph, kept
// behind this header because Boost is slow to compile.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "topology/network/links.hpp"

namespace lockstep::topology {

class Graph {
 public:
  struct Edge {
    int a = 0;
    int b = 0;
    /// From a to b. The next link runs the other way.
    LinkId link = 0;
    /// Its claim on traffic that has a choice of edges.
    double width = 1;
  };

  /// One direction of an edge.
  struct Arc {
    int to = 0;
    LinkId link = 0;
    double width = 1;
  };

  static constexpr int unreachable = -1;

  Graph(int vertices, const std::vector<Edge>& edges);
  Graph(Graph&&) noexcept;
  ~Graph();

  int vertices() const;
  /// The lowest that an edge has.
  LinkId first_link() const;
  std::span<const Arc> arcs(int from) const;

  /// The edges between each vertex and the nearest of `sources`, or `unreachable`.
  std::vector<int> distances_from(std::span<const int> sources) const;

  /// For each vertex, the number of its connected component.
  std::vector<int> components() const;

 private:
  struct Storage;
  std::unique_ptr<Storage> storage_;
};

}  // namespace lockstep::topology
