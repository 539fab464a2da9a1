#include "platforms/cluster_network.hpp"

#include <fmt/core.h>

#include <optional>

#include "topology/network/cable_finder.hpp"

namespace lockstep::platforms {
namespace {

using topology::CableFinder;
using topology::Network;

void slow_nics(const Degraded& degraded, Network& network, Problems& problems) {
  for (size_t index = 0; index < degraded.slow_nics.size(); ++index) {
    const SlowNic& slow = degraded.slow_nics[index];
    // The nodes of a fabric's file may differ in their NICs.
    const int nics = (network.first_nic(slow.node + 1) - network.first_nic(slow.node)) / network.planes();
    if (slow.nic < nics) {
      for (int plane = 0; plane < network.planes(); ++plane) {
        const int port = network.first_nic(slow.node) + slow.nic * network.planes() + plane;
        network.degrade(network.nic_cable(port), 1 / slow.slowdown);
      }
    } else {
      problems.add(fmt::format("degraded.slow_nics.{}.nic", index),
                   fmt::format("there is no NIC {}; {} has {}, numbered from 0", slow.nic,
                               network.node_name(slow.node), nics));
    }
  }
}

void degrade_by_name(const Degraded& degraded, Network& network, Problems& problems) {
  // Naming every device takes time, which a healthy network is spared.
  std::optional<CableFinder> finder;
  const auto degrade = [&](const char* list, size_t index, auto find, const std::string& name,
                           double health) {
    if (!finder) {
      finder.emplace(network);
    }
    try {
      for (const topology::CableId cable : ((*finder).*find)(name)) {
        network.degrade(cable, health);
      }
    } catch (const InputError& error) {
      problems.add(fmt::format("degraded.{}.{}", list, index), error.what());
    }
  };
  for (size_t index = 0; const SlowLink& slow : degraded.slow_links) {
    degrade("slow_links", index++, &CableFinder::link, slow.link, 1 / slow.slowdown);
  }
  for (size_t index = 0; const SlowSwitch& slow : degraded.slow_switches) {
    degrade("slow_switches", index++, &CableFinder::of_switch, slow.name, 1 / slow.slowdown);
  }
  for (size_t index = 0; const std::string& name : degraded.dead_links) {
    degrade("dead_links", index++, &CableFinder::link, name, 0);
  }
  for (size_t index = 0; const std::string& name : degraded.dead_switches) {
    degrade("dead_switches", index++, &CableFinder::of_switch, name, 0);
  }
}

}  // namespace

Network build_network(const Cluster& cluster, const Degraded& degraded) {
  Network network(nodes_of(cluster), fabric_of(cluster));
  Problems problems;
  slow_nics(degraded, network, problems);
  degrade_by_name(degraded, network, problems);
  problems.throw_if_any();
  return network;
}

}  // namespace lockstep::platforms
