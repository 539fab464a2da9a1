// A dragonfly in the form that InfiniBand machines use, known as Dragonfly+: each group is a two-tier fat
// tree, and its spines have an equal share of global cables to every other group.
#include <fmt/core.h>

#include <algorithm>

#include "topology/families/clos.hpp"
#include "topology/families/families.hpp"

namespace lockstep::topology {
namespace {

/// About as many leaves in a group as there are groups, in whole units, and within a spine's ports.
int balanced_group_leaves(const FabricSpec& spec, const Leaves& leaves) {
  const int half = spec.spine_ports.value_or(spec.switch_ports) / 2;
  const int unit = leaves.unit_leaves <= half ? leaves.unit_leaves : 1;
  const int most = half / unit * unit;
  int size = unit;
  while (size < divide_up(leaves.count, size) && size < most) {
    size = std::min(2 * size, most);
  }
  return size;
}

/// Each group's cables to its peers are dealt out over its spines in turn.
void add_global_cables(Fabric& fabric, const std::vector<Block>& groups, const Trunk& between) {
  const auto spine = [&](int group, int peer, int cable) {
    const int port = (peer < group ? peer : peer - 1) * between.cables + cable;
    return groups[group].first + port % groups[group].switches;
  };
  for (int group = 0; group < static_cast<int>(groups.size()); ++group) {
    for (int peer = 0; peer < group; ++peer) {
      for (int cable = 0; cable < between.cables; ++cable) {
        fabric.connect(spine(group, peer, cable), spine(peer, group, cable), between.rate);
      }
    }
  }
}

}  // namespace

Fabric dragonfly(FabricSpec& spec, const Nodes& nodes) {
  Fabric fabric;
  fabric.lateral_tier = "global";
  const Leaves leaves = add_node_leaves(fabric, spec, nodes);
  const int group_leaves = chosen_pod_leaves(spec, leaves).value_or(balanced_group_leaves(spec, leaves));
  if (group_leaves >= leaves.count) {
    join_leaves(fabric, spec, leaves, nodes.nic_rate);
    return fabric;
  }
  record_pod_leaves(spec, leaves, group_leaves);

  const std::vector<double> ratios = tier_ratios(spec, 2, fabric.notes);
  const Trunk uplinks(leaves.nics / ratios[0], nodes.nic_rate);
  const int peers = divide_up(leaves.count, group_leaves) - 1;
  const int global_ports = group_leaves * uplinks.cables;
  if (peers > global_ports) {
    throw InputError(fmt::format(
        "cluster.fabric: each of the dragonfly's {} groups has {} global ports, too few for a cable to every "
        "other group; raise nodes_per_pod or switch_ports, or use a fat-tree",
        peers + 1, global_ports));
  }
  // Ports that do not divide evenly among the peers stay empty.
  const int most_cables = global_ports / peers;
  const double wanted = group_leaves * leaves.nics / ratios[0] / ratios[1] / peers;
  const Trunk between(std::min<double>(wanted, most_cables), nodes.nic_rate);

  const std::vector<Block> groups = add_tier(fabric, spec, leaf_blocks(spec, leaves, uplinks.cables),
                                             group_leaves, uplinks, between.cables * peers);
  add_global_cables(fabric, groups, between);
  return fabric;
}

}  // namespace lockstep::topology
