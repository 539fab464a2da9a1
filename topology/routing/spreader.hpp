// Spreads traffic over all shortest paths: at each switch it divides among the next links by their width.
#pragma once

#include <span>
#include <vector>

#include "topology/routing/link_table.hpp"
#include "topology/routing/shortest_paths.hpp"
#include "topology/routing/switching.hpp"

namespace lockstep::topology {

/// Both functions append each link once, and return the most switches crossed.
class Spreader {
 public:
  explicit Spreader(ShortestPaths& paths);

  /// For a weight of 1.
  int spread(DeviceId from, DeviceId to, std::vector<LinkLoad>& loads);

  /// As Switching::route_all, in one pass over the graph for each leaf that receives.
  int spread_all(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                 std::vector<LinkLoad>& loads);

 private:
  void pour(int vertex, double weight);
  /// Moves all that was poured to the destination.
  int drain();

  ShortestPaths& paths_;
  /// What has reached each vertex.
  std::vector<double> held_;
  std::vector<std::vector<int>> holders_by_distance_;
  int farthest_ = 0;
  LoadSum sum_;
};

}  // namespace lockstep::topology
