// Spreads traffic over all shortest paths: at each switch it divides among the next links by their width.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/random.hpp"
#include "topology/routing/link_table.hpp"
#include "topology/routing/shortest_paths.hpp"
#include "topology/routing/switching.hpp"

namespace lockstep::topology {

/// Both functions append each link once, and return the most switches crossed.
class Spreader {
 public:
  /// Makes each division as uneven as hashing would, without visiting the flows: a link's count of them is
  /// drawn from the normal limit of its binomial distribution.
  struct Scatter {
    double weight_of_a_flow = 0;
    Random random;
  };

  explicit Spreader(ShortestPaths& paths, std::optional<Scatter> scatter = {});

  /// For a weight of 1.
  int spread(DeviceId from, DeviceId to, std::vector<LinkLoad>& loads);

  /// As Switching::route_all, in one pass over the graph for each leaf that receives.
  int spread_all(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                 std::vector<LinkLoad>& loads, const Progress& progress = {});

 private:
  void pour(int vertex, double weight);
  /// Moves all that was poured to the destination.
  int drain();
  void divide(double weight, std::span<const Graph::Arc> arcs);

  ShortestPaths& paths_;
  std::optional<Scatter> scatter_;
  /// Of the arcs in `divide`.
  std::vector<double> widths_;
  /// What has reached each vertex.
  std::vector<double> held_;
  std::vector<std::vector<int>> holders_by_distance_;
  int farthest_ = 0;
  LoadSum sum_;
};

}  // namespace lockstep::topology
