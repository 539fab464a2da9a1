// A rail-optimised fat tree, as in a DGX SuperPOD. A rail is the NICs at one position in their nodes. A unit
// of nodes has one leaf for each rail, so that its rings cross a single switch; spines join all the rails.
#include "topology/families/clos.hpp"
#include "topology/families/families.hpp"

namespace lockstep::topology {

Fabric rail_optimized(FabricSpec& spec, const Nodes& nodes) {
  const int rails = nodes.nics;
  const int unit_nodes = nodes_per_rail_leaf(spec, nodes, spec.switch_ports / 2);
  const Leaves leaves{.count = divide_up(nodes.count, unit_nodes) * rails,
                      .nodes = nodes.count,
                      .nics = unit_nodes,
                      .unit_leaves = rails,
                      .unit_nodes = unit_nodes};

  Fabric fabric;
  fabric.add_switches(0, leaves.count);
  for (int node = 0; node < nodes.count; ++node) {
    for (int rail = 0; rail < rails; ++rail) {
      fabric.nics.push_back({node / unit_nodes * rails + rail, nodes.nic_rate});
    }
    fabric.close_node();
  }
  join_leaves(fabric, spec, leaves, nodes.nic_rate);
  return fabric;
}

}  // namespace lockstep::topology
