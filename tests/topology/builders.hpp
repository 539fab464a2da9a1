// Small networks for the tests, and readings of the loads on them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/input/keys.hpp"
#include "topology/exports/exports.hpp"
#include "topology/exports/summary.hpp"
#include "topology/families/families.hpp"
#include "topology/network/cable_finder.hpp"
#include "topology/network/network.hpp"
#include "topology/routing/network_router.hpp"

namespace lockstep::test {

constexpr double nic_rate = 50e9;
constexpr double nvlink_rate = 450e9;

/// Weights by the names of their links.
using Loads = std::map<std::string, double>;

struct Design {
  /// Nodes of 8 GPUs and 8 NICs, unless changed.
  Design(topology::FabricKind kind, int node_count, int gpus = 8)
      : nodes{.count = node_count,
              .gpus = gpus,
              .nics = gpus,
              .nic_rate = {nic_rate},
              .scale_up_rate = {nvlink_rate},
              .pcie_rate = {63e9},
              .domain_gpus = gpus} {
    spec.kind = kind;
  }

  topology::Network network() const {
    topology::FabricSpec filled = spec;
    topology::Fabric fabric = topology::build_fabric(filled, nodes);
    topology::Nodes installed = nodes;
    installed.count = fabric.nodes();
    topology::Network built(installed, fabric);
    for (const std::string& name : dead) {
      const topology::CableFinder finder(built);
      const bool is_link = name.find("->") != std::string::npos;
      for (const topology::CableId cable : is_link ? finder.link(name) : finder.of_switch(name)) {
        built.degrade(cable, 0);
      }
    }
    return built;
  }

  std::unique_ptr<topology::Router> router(std::uint64_t seed = 1) const {
    return topology::make_router(network(), spec, seed);
  }

  topology::Summary summary() const { return summarize(network(), spec.prices); }

  std::string exported(topology::ExportFormat format) const {
    std::string text;
    export_network({network(), latency_of(spec), 1e15}, format,
                   [&](std::string_view piece) { text += piece; });
    return text;
  }

  topology::Nodes nodes;
  topology::FabricSpec spec = defaults<topology::FabricSpec>();
  /// Links and switches.
  std::vector<std::string> dead;
};

inline Loads by_name(const topology::Router& router, const std::vector<topology::LinkLoad>& loads) {
  Loads named;
  for (const topology::LinkLoad& load : loads) {
    named[router.link_name(load.link)] += load.weight;
  }
  return named;
}

inline Loads route(topology::Router& router, topology::GpuId from, topology::GpuId to) {
  std::vector<topology::LinkLoad> loads;
  router.route(from, to, 1, loads);
  return by_name(router, loads);
}

inline topology::Link link_named(const topology::Router& router, const std::string& name) {
  topology::LinkId link = 0;
  while (link < static_cast<int>(router.links().size()) && router.link_name(link) != name) {
    ++link;
  }
  return router.links().at(link);
}

}  // namespace lockstep::test
