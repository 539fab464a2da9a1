// What the families with leaves and spines share: plugging NICs into leaves, and stacking tiers of
// switches on them as a folded Clos network, within the switches' port counts.
#pragma once

#include <optional>
#include <vector>

#include "topology/network/fabric.hpp"
#include "topology/network/tiers.hpp"

namespace lockstep::topology {

constexpr int divide_up(int count, int size) {
  return (count + size - 1) / size;
}

/// A row of leaf switches, and how they relate to nodes.
struct Leaves {
  DeviceId first = 0;
  int count = 0;
  /// Under all of them.
  int nodes = 0;
  /// On a full leaf.
  int nics = 0;
  /// A run of `unit_leaves` leaves holds all the NICs of `unit_nodes` nodes. Pods are made of such units.
  int unit_leaves = 1;
  int unit_nodes = 1;
};

/// Adds leaves that each hold every NIC of some consecutive nodes.
Leaves add_node_leaves(Fabric& fabric, FabricSpec& spec, const Nodes& nodes);

/// The nodes that share a leaf of each rail, `by_default` of them unless the user chose.
int nodes_per_rail_leaf(FabricSpec& spec, const Nodes& nodes, int by_default);

/// The leaves of a pod of the size that the user chose, if any.
std::optional<int> chosen_pod_leaves(const FabricSpec& spec, const Leaves& leaves);

/// Sets `spec.nodes_per_pod`, if such a pod is a whole number of nodes.
void record_pod_leaves(FabricSpec& spec, const Leaves& leaves, int pod_leaves);

/// Consecutive switches that act as one towards the next tier: a leaf, a pod's spines, a set of cores.
struct Block {
  DeviceId first = 0;
  int switches = 1;
};

/// Each leaf as a block. Throws an InputError if it lacks the ports for its NICs and `uplinks`.
std::vector<Block> leaf_blocks(const FabricSpec& spec, const Leaves& leaves, int uplinks);

/// Joins each run of `fan_in` blocks under the fewest switches that have the ports for it, and for
/// `next_uplinks` cables to the tier above. Every block reaches every switch over it.
std::vector<Block> add_tier(Fabric& fabric, const FabricSpec& spec, const std::vector<Block>& blocks,
                            int fan_in, const Trunk& uplinks, int next_uplinks);

/// Adds as many tiers as it takes to join the leaves.
void join_leaves(Fabric& fabric, FabricSpec& spec, const Leaves& leaves, ByteRate port_rate);

}  // namespace lockstep::topology
