// A 2-D or 3-D torus of switches, each with a node or a few. Unless it is oversubscribed, the cables to each
// neighbour carry as much as the switch's NICs. Nodes are numbered along the shortest axis first, so that
// the two halves of them meet at the narrowest cut.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/text.hpp"
#include "topology/families/clos.hpp"
#include "topology/families/families.hpp"
#include "topology/graph/grid.hpp"

namespace lockstep::topology {
namespace {

/// Routing searches the torus once for each destination, so its cost grows with the square of this.
constexpr int most_switches = 1 << 14;

int checked_switches(const std::vector<int>& sides, int needed, const Nodes& nodes) {
  if (sides.size() != 2 && sides.size() != 3) {
    throw InputError(fmt::format("cluster.fabric.dimensions: a torus has 2 or 3 sides, not {}; try [{}]",
                                 sides.size(), fmt::join(near_cube(needed), ", ")));
  }
  double switches = 1;
  for (const int side : sides) {
    switches *= side;
  }
  if (switches < needed) {
    throw InputError(fmt::format(
        "cluster.fabric.dimensions: [{}] has {} switches, but {} nodes need {}; try [{}]",
        fmt::join(sides, ", "), switches, nodes.count, needed, fmt::join(near_cube(needed), ", ")));
  }
  if (switches > most_switches) {
    throw InputError(fmt::format(
        "cluster.fabric: a torus of {} switches is above the limit of {}; use "
        "smaller dimensions, with nodes_per_leaf at least {}",
        with_commas(switches), with_commas(most_switches), divide_up(nodes.count, most_switches)));
  }
  return static_cast<int>(switches);
}

void check_ports(const FabricSpec& spec, int nics, int cables_per_neighbour) {
  const std::vector<int>& sides = *spec.dimensions;
  const auto neighbours = 2 * std::count_if(sides.begin(), sides.end(), [](int side) { return side > 1; });
  const auto needed = nics + neighbours * cables_per_neighbour;
  if (needed > spec.switch_ports) {
    throw InputError(fmt::format(
        "cluster.fabric.switch_ports: a torus switch with {} NICs and {} cables to each of {} neighbours "
        "needs {} ports, but has {}; set switch_ports to {}, lower nodes_per_leaf, or raise oversubscription",
        nics, cables_per_neighbour, neighbours, needed, spec.switch_ports, needed));
  }
}

}  // namespace

Fabric torus(FabricSpec& spec, const Nodes& nodes) {
  spec.nodes_per_leaf = spec.nodes_per_leaf.value_or(1);
  const int switch_nodes = std::min(*spec.nodes_per_leaf, nodes.count);
  const int needed = divide_up(nodes.count, switch_nodes);
  if (!spec.dimensions) {
    spec.dimensions = near_cube(needed);
  }
  const int switches = checked_switches(*spec.dimensions, needed, nodes);
  const Trunk trunk(switch_nodes * nodes.nics / spec.oversubscription, nodes.nic_rate);
  check_ports(spec, switch_nodes * nodes.nics, trunk.cables);

  Fabric fabric;
  fabric.lateral_tier = "torus";
  fabric.add_switches(0, switches);
  for (int node = 0; node < nodes.count; ++node) {
    fabric.nics.insert(fabric.nics.end(), nodes.nics, {node / switch_nodes, nodes.nic_rate});
    fabric.close_node();
  }
  std::vector<int> sides = *spec.dimensions;
  std::sort(sides.begin(), sides.end());
  int stride = 1;
  for (const int side : sides) {
    for (DeviceId here = 0; here < switches && side > 1; ++here) {
      const bool wraps = here / stride % side == side - 1;
      fabric.connect(here, wraps ? here - (side - 1) * stride : here + stride, trunk.rate, trunk.cables);
    }
    stride *= side;
  }
  return fabric;
}

}  // namespace lockstep::topology
