#include "topology/families/clos.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lockstep::topology {
namespace {

int spine_ports(const FabricSpec& spec) {
  return spec.spine_ports.value_or(spec.switch_ports);
}

/// The largest leaf of at most `most` nodes of which a pod holds a whole number.
int fitting_the_pod(const FabricSpec& spec, const Nodes& nodes, int most) {
  int size = std::min(most, nodes.count);
  if (spec.nodes_per_pod && *spec.nodes_per_pod < nodes.count) {
    while (*spec.nodes_per_pod % size != 0) {
      --size;
    }
  }
  return size;
}

/// How many blocks each tier joins, from the leaves up. A tier below the top keeps half its ports for
/// uplinks.
std::vector<int> plan_fan_ins(FabricSpec& spec, const Leaves& leaves) {
  const int ports = spine_ports(spec);
  std::vector<int> fan_ins;
  int blocks = leaves.count;
  std::optional<int> pod_leaves = chosen_pod_leaves(spec, leaves);
  if (!pod_leaves && blocks > ports) {
    const int whole_units = ports / 2 / leaves.unit_leaves * leaves.unit_leaves;
    pod_leaves = whole_units > 0 ? whole_units : ports / 2;
    record_pod_leaves(spec, leaves, *pod_leaves);
  }
  while (blocks > 1) {
    const int usual = blocks <= ports ? blocks : ports / 2;
    fan_ins.push_back(fan_ins.empty() ? std::min(pod_leaves.value_or(usual), blocks) : usual);
    blocks = divide_up(blocks, fan_ins.back());
  }
  return fan_ins;
}

int switches_over(const FabricSpec& spec, int fan_in, int uplinks, int next_uplinks) {
  const auto ports_needed = [&](int switches) {
    return std::int64_t{fan_in} * divide_up(uplinks, switches) + divide_up(next_uplinks, switches);
  };
  int fewest = 1;
  while (fewest < uplinks && ports_needed(fewest) > spine_ports(spec)) {
    ++fewest;
  }
  if (ports_needed(fewest) > spine_ports(spec)) {
    throw InputError(
        fmt::format("cluster.fabric.nodes_per_pod: a pod of {} nodes has {} leaves, so each of its spines "
                    "needs {} ports, but has {}; set spine_ports to {}, or leave nodes_per_pod out",
                    spec.nodes_per_pod.value_or(0), fan_in, ports_needed(fewest), spine_ports(spec),
                    ports_needed(fewest)));
  }
  // Real designs give each switch the same number of a block's cables, where that takes only a few more.
  for (int even = fewest; even < 2 * fewest && even <= uplinks; ++even) {
    if (uplinks % even == 0) {
      return even;
    }
  }
  return fewest;
}

/// The ends of cables that are dealt out in turn to the switches of both sides, in a Network's order.
std::vector<std::pair<int, int>> wiring_of(int cables, int lower_switches, int upper_switches) {
  check_cable_count(cables);
  std::vector<std::pair<int, int>> ends(cables);
  for (int cable = 0; cable < cables; ++cable) {
    ends[cable] = {cable % lower_switches, cable % upper_switches};
  }
  std::ranges::sort(ends);
  return ends;
}

}  // namespace

Leaves add_node_leaves(Fabric& fabric, FabricSpec& spec, const Nodes& nodes) {
  const int all_nics = nodes.count * nodes.nics;
  const bool one_switch =
      all_nics <= spec.switch_ports && spec.nodes_per_pod.value_or(nodes.count) >= nodes.count;
  const int leaf_nodes = one_switch ? nodes.count : spec.switch_ports / 2 / nodes.nics;
  if (!spec.nodes_per_leaf && leaf_nodes > 0) {
    spec.nodes_per_leaf = fitting_the_pod(spec, nodes, leaf_nodes);
  }

  Leaves leaves{.nodes = nodes.count};
  // A node with more NICs than half a switch spills over several leaves.
  leaves.nics =
      spec.nodes_per_leaf ? std::min(*spec.nodes_per_leaf, nodes.count) * nodes.nics : spec.switch_ports / 2;
  leaves.count = divide_up(all_nics, leaves.nics);
  leaves.first = fabric.add_switches(0, leaves.count);
  leaves.unit_leaves = nodes.nics / std::gcd(nodes.nics, leaves.nics);
  leaves.unit_nodes = leaves.nics / std::gcd(nodes.nics, leaves.nics);
  for (int node = 0; node < nodes.count; ++node) {
    for (int nic = node * nodes.nics; nic < (node + 1) * nodes.nics; ++nic) {
      fabric.nics.push_back({leaves.first + nic / leaves.nics, nodes.nic_rate});
    }
    fabric.close_node();
  }
  return leaves;
}

int nodes_per_rail_leaf(FabricSpec& spec, const Nodes& nodes, int by_default) {
  if (!spec.nodes_per_leaf) {
    spec.nodes_per_leaf = fitting_the_pod(spec, nodes, by_default);
  }
  return std::min(*spec.nodes_per_leaf, nodes.count);
}

std::optional<int> chosen_pod_leaves(const FabricSpec& spec, const Leaves& leaves) {
  if (!spec.nodes_per_pod) {
    return std::nullopt;
  }
  const int pod_nodes = *spec.nodes_per_pod;
  if (pod_nodes >= leaves.nodes) {
    return leaves.count;
  }
  if (pod_nodes % leaves.unit_nodes != 0) {
    throw InputError(fmt::format(
        "cluster.fabric.nodes_per_pod: {} nodes do not fill whole leaves; use a multiple of {}, such as {}",
        pod_nodes, leaves.unit_nodes, divide_up(pod_nodes, leaves.unit_nodes) * leaves.unit_nodes));
  }
  return pod_nodes / leaves.unit_nodes * leaves.unit_leaves;
}

void record_pod_leaves(FabricSpec& spec, const Leaves& leaves, int pod_leaves) {
  if (pod_leaves % leaves.unit_leaves == 0) {
    spec.nodes_per_pod = pod_leaves / leaves.unit_leaves * leaves.unit_nodes;
  }
}

std::vector<Block> leaf_blocks(const FabricSpec& spec, const Leaves& leaves, int uplinks) {
  const int needed = leaves.nics + uplinks;
  if (needed > spec.switch_ports) {
    const int fitting = spec.switch_ports / 2 / divide_up(leaves.nics, leaves.unit_nodes);
    throw InputError(
        fmt::format("cluster.fabric.nodes_per_leaf: a leaf with {} NICs and {} uplinks needs {} ports, but "
                    "switch_ports is {}; set switch_ports to {}, or {}",
                    leaves.nics, uplinks, needed, spec.switch_ports, needed,
                    fitting > 0 ? fmt::format("nodes_per_leaf to {}", fitting) : "leave nodes_per_leaf out"));
  }
  std::vector<Block> blocks(leaves.count);
  for (int leaf = 0; leaf < leaves.count; ++leaf) {
    blocks[leaf].first = leaves.first + leaf;
  }
  return blocks;
}

std::vector<Block> add_tier(Fabric& fabric, const FabricSpec& spec, const std::vector<Block>& blocks,
                            int fan_in, const Trunk& uplinks, int next_uplinks) {
  const int level = fabric.switches[blocks.front().first].level + 1;
  const int switches = switches_over(spec, fan_in, uplinks.cables, next_uplinks);
  std::vector<Block> parents;
  std::vector<std::pair<int, int>> wiring;
  for (size_t index = 0; index < blocks.size(); ++index) {
    if (index % fan_in == 0) {
      parents.push_back({fabric.add_switches(level, switches), switches});
    }
    const Block& block = blocks[index];
    if (index == 0 || block.switches != blocks[index - 1].switches) {
      wiring = wiring_of(uplinks.cables, block.switches, switches);
    }
    for (const auto& [lower, upper] : wiring) {
      fabric.connect(block.first + lower, parents.back().first + upper, uplinks.rate);
    }
  }
  return parents;
}

void join_leaves(Fabric& fabric, FabricSpec& spec, const Leaves& leaves, ByteRate port_rate) {
  const std::vector<int> fan_ins = plan_fan_ins(spec, leaves);
  const auto tiers = static_cast<int>(fan_ins.size());
  const std::vector<double> ratios = tier_ratios(spec, tiers, fabric.notes);

  std::vector<Trunk> trunks;
  double width = leaves.nics;
  for (int tier = 0; tier < tiers; ++tier) {
    width /= ratios[tier];
    trunks.emplace_back(width, port_rate);
    width *= fan_ins[tier];
  }
  const auto uplinks = [&](int tier) { return tier < tiers ? trunks[tier].cables : 0; };

  std::vector<Block> blocks = leaf_blocks(spec, leaves, uplinks(0));
  // No tier has more cables than the leaves have ports. A Network adds those of the NICs and the GPUs.
  constexpr size_t most_reserved = 1 << 23;
  fabric.cables.reserve(std::min((tiers + 2) * blocks.size() * leaves.nics, most_reserved));
  for (int tier = 0; tier < tiers; ++tier) {
    blocks = add_tier(fabric, spec, blocks, fan_ins[tier], trunks[tier], uplinks(tier + 1));
  }
}

}  // namespace lockstep::topology
