// A rail-only fabric (Wang et al., arXiv 2307.12169): each rail is a fat tree of its own, and no switch joins
// two rails. The router relays traffic between rails over the sender's scale-up links.
#include "topology/families/clos.hpp"
#include "topology/families/families.hpp"

namespace lockstep::topology {

Fabric rail_only(FabricSpec& spec, const Nodes& nodes) {
  const int rails = nodes.nics;
  const bool one_switch_a_rail =
      nodes.count <= spec.switch_ports && spec.nodes_per_pod.value_or(nodes.count) >= nodes.count;
  const int leaf_nodes =
      nodes_per_rail_leaf(spec, nodes, one_switch_a_rail ? nodes.count : spec.switch_ports / 2);
  const int rail_leaves = divide_up(nodes.count, leaf_nodes);

  Fabric fabric;
  fabric.add_switches(0, rails * rail_leaves);
  for (int node = 0; node < nodes.count; ++node) {
    for (int rail = 0; rail < rails; ++rail) {
      fabric.nics.push_back({rail * rail_leaves + node / leaf_nodes, nodes.nic_rate});
    }
    fabric.close_node();
  }
  for (int rail = 0; rail < rails; ++rail) {
    const Leaves leaves{.first = rail * rail_leaves,
                        .count = rail_leaves,
                        .nodes = nodes.count,
                        .nics = leaf_nodes,
                        .unit_nodes = leaf_nodes};
    join_leaves(fabric, spec, leaves, nodes.nic_rate);
  }
  return fabric;
}

}  // namespace lockstep::topology
