// How two GPUs divide their traffic among their lanes. A NIC with a port on each of several planes leaves out
// the dead ports. If the routing adapts, it also gives less to the slow ones.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "topology/network/fabric_spec.hpp"
#include "topology/network/network.hpp"

namespace lockstep::topology {

class Lanes {
 public:
  Lanes(const Network& network, Routing routing);

  /// The shares of all lanes sum to 1. They are equal if no lane works at both ends.
  double share(GpuId from, GpuId to, int lane) const;

  /// Whether the two divide their traffic with any third GPU in the same way.
  bool alike(GpuId one, GpuId other) const { return std::ranges::equal(health_of(one), health_of(other)); }

 private:
  std::span<const double> health_of(GpuId gpu) const;
  size_t first_of(GpuId gpu) const { return static_cast<size_t>(gpu / node_gpus_) * count_; }

  int count_;
  int node_gpus_;
  /// By node and lane: the part of its rate that the worst port there has left. It is the node's, because
  /// with PXN a GPU sends through all of its node's NICs. Empty if every port is whole.
  std::vector<double> health_;
};

}  // namespace lockstep::topology
