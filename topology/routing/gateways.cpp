#include "topology/routing/gateways.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

namespace lockstep::topology {

Gateways::Gateways(const Network& network, bool pxn) : network_(network), pxn_(pxn) {
  boost::disjoint_sets_with_storage<> islands(network.switches().size());
  for (const Cable& cable : network.fabric_cables()) {
    if (cable.alive()) {
      islands.union_set(cable.a, cable.b);
    }
  }
  island_of_nic_.reserve(network.nics());
  for (int nic = 0; nic < network.nics(); ++nic) {
    const bool alive = network.cables()[network.nic_cable(nic)].alive();
    island_of_nic_.push_back(alive ? islands.find_set(network.leaf_of(nic)) : network.nic_device(nic));
  }
}

template <class Accept>
std::optional<Gateways::Gateway> Gateways::nearest(GpuId gpu, int lane, Accept accept) const {
  const int own = network_.nic_of(gpu, lane);
  if (accept(own)) {
    return Gateway{gpu, own};
  }
  const int node = gpu / network_.nodes().gpus;
  const int domain = network_.domain_of(gpu);
  for (const auto& [first_node, end_node] :
       {std::pair{node, node + 1}, std::pair{network_.first_node(domain), network_.first_node(domain + 1)}}) {
    const int first = network_.first_nic(first_node);
    const int count = network_.first_nic(end_node) - first;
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

std::optional<Gateways::Gateway> Gateways::any(GpuId gpu, int lane) const {
  return nearest(gpu, lane, [&](int nic) { return network_.cables()[network_.nic_cable(nic)].alive(); });
}

bool Gateways::joined_by_nvlink(GpuId one, GpuId other) const {
  const auto is_alive = [&](std::optional<CableId> cable) {
    return cable && network_.cables()[*cable].alive();
  };
  return network_.nodes().scale_up == ScaleUp::Switch
             ? is_alive(network_.port_cable(one)) && is_alive(network_.port_cable(other))
             : is_alive(network_.direct_cable(one, other));
}

// As ncclTopoGetNetDev in NCCL's src/graph/search.cc, at its default NCCL_P2P_PXN_LEVEL of 2.
std::optional<Gateways::Gateway> Gateways::along(int rail, GpuId gpu, int lane, int island) const {
  if (rail >= 0) {
    const GpuId relay = gpu - gpu % network_.nodes().gpus + rail;
    const int nic = network_.nic_of(relay, lane);
    if (nic != network_.nic_of(gpu, lane) && island_of(nic) == island && joined_by_nvlink(gpu, relay)) {
      return Gateway{relay, nic};
    }
  }
  return towards(gpu, lane, island);
}

std::optional<std::pair<Gateways::Gateway, Gateways::Gateway>> Gateways::between(GpuId from, GpuId to,
                                                                                 int lane) const {
  // Nearly all traffic stays on its rail, between NICs that reach each other.
  const int own = network_.nic_of(from, lane);
  const int peers = network_.nic_of(to, lane);
  if (island_of(own) == island_of(peers) && rail_of(from) == rail_of(to)) {
    return std::pair{Gateway{from, own}, Gateway{to, peers}};
  }
  std::optional<Gateway> exit;
  const std::optional<Gateway> entry = nearest(to, lane, [&](int nic) {
    exit = along(rail_of(to), from, lane, island_of(nic));
    return exit.has_value();
  });
  if (!entry) {
    return std::nullopt;
  }
  return std::pair{*exit, *entry};
}

}  // namespace lockstep::topology
