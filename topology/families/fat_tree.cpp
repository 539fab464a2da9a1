// A fat tree: all of a node's NICs plug into one leaf, under as many tiers as the size needs.
#include "topology/families/clos.hpp"
#include "topology/families/families.hpp"

namespace lockstep::topology {

Fabric fat_tree(FabricSpec& spec, const Nodes& nodes) {
  Fabric fabric;
  const Leaves leaves = add_node_leaves(fabric, spec, nodes);
  join_leaves(fabric, spec, leaves, nodes.nic_rate);
  return fabric;
}

}  // namespace lockstep::topology
