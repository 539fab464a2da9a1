#include "topology/routing/gateways.hpp"

#include <algorithm>

#include "topology/graph/graph.hpp"

namespace lockstep::topology {

Gateways::Gateways(const Network& network) : network_(network) {
  std::vector<Graph::Edge> edges;
  for (const Cable& cable : network.fabric_cables()) {
    const bool repeats = !edges.empty() && edges.back().a == cable.a && edges.back().b == cable.b;
    if (cable.alive() && !repeats) {
      edges.push_back({cable.a, cable.b});
    }
  }
  const std::vector<int> components = Graph(static_cast<int>(network.switches().size()), edges).components();
  for (int nic = 0; nic < network.nics(); ++nic) {
    const bool alive = network.cables()[network.nic_cable(nic)].alive();
    island_of_nic_.push_back(alive ? components[network.leaf_of(nic)] : network.nic_device(nic));
  }
}

template <class Accept>
std::optional<Gateways::Gateway> Gateways::nearest(GpuId gpu, int lane, Accept accept) const {
  const int own = network_.nic_of(gpu, lane);
  if (accept(own)) {
    return Gateway{gpu, own};
  }
  const Nodes& nodes = network_.nodes();
  for (const int run_nodes : {1, nodes.domain_gpus / nodes.gpus}) {
    const int first_node = gpu / nodes.gpus / run_nodes * run_nodes;
    const int first = network_.first_nic(first_node);
    const int count = network_.first_nic(std::min(first_node + run_nodes, nodes.count)) - first;
    for (int step = 1; step < count; ++step) {
      const int nic = first + (own - first + step) % count;
      if (accept(nic)) {
        return Gateway{network_.gpu_of(nic), nic};
      }
    }
  }
  return std::nullopt;
}

std::optional<Gateways::Gateway> Gateways::towards(GpuId gpu, int lane, int island) const {
  return nearest(gpu, lane, [&](int nic) { return island_of(nic) == island; });
}

std::optional<std::pair<Gateways::Gateway, Gateways::Gateway>> Gateways::between(GpuId from, GpuId to,
                                                                                 int lane) const {
  std::optional<Gateway> exit;
  const std::optional<Gateway> entry = nearest(to, lane, [&](int nic) {
    exit = towards(from, lane, island_of(nic));
    return exit.has_value();
  });
  if (!entry) {
    return std::nullopt;
  }
  return std::pair{*exit, *entry};
}

}  // namespace lockstep::topology
