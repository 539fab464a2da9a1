#include "sim/collectives/double_tree.hpp"

#include <algorithm>
#include <bit>

namespace lockstep::sim {

namespace {

/// In a tree whose root is 0 and whose other nodes are numbered in order, so that the leaves are odd.
int parent_of(int node, int nodes) {
  const int lowest_bit = node & -node;
  const int above = (node ^ lowest_bit) | (lowest_bit << 1);
  return above < nodes ? above : node ^ lowest_bit;
}

}  // namespace

Schedule with_double_tree(Schedule inside_domains, const Shape& shape) {
  Schedule schedule = inside_domains;
  schedule.nic_load = std::min(shape.domains - 1.0, 2.0) / shape.rings();
  schedule.fabric_hops = 2.0 * std::bit_width(static_cast<unsigned>(shape.domains - 1));
  schedule.stages = schedule.fabric_hops;
  schedule.trees = shape.rings();
  schedule.forwards = shape.domains > 2;
  // Each edge of either tree carries half of the buffer.
  schedule.connections = std::max(1.0, 2 * schedule.nic_load * shape.rings());
  return schedule;
}

void add_double_tree(const Group& group, TrafficBuilder& builder) {
  const int domains = group.shape.domains;
  const int rails = group.shape.rings();
  // Mirroring an even count of nodes, or shifting an odd one, turns leaves into inner nodes.
  const auto in_second = [&](int node) {
    return domains % 2 == 0 ? domains - 1 - node : (node + 1) % domains;
  };
  const auto join = [&](int child, int parent) {
    for (int rail = 0; rail < rails; ++rail) {
      const topology::GpuId below = group.domains[child].gateways[rail];
      const topology::GpuId above = group.domains[parent].gateways[rail];
      builder.edge(below, above, 0.5 / rails);
      builder.edge(above, below, 0.5 / rails);
    }
  };
  Meter joined(builder.progress(), domains - 1);
  for (int node = 1; node < domains; ++node) {
    join(node, parent_of(node, domains));
    join(in_second(node), in_second(parent_of(node, domains)));
    joined.add();
  }
}

}  // namespace lockstep::sim
