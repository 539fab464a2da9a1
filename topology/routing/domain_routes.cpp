#include "topology/routing/domain_routes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/errors.hpp"
#include "topology/graph/grid.hpp"

namespace lockstep::topology {

void fail_unreachable(const Network& network, GpuId from, GpuId to) {
  throw RunError(fmt::format("{} cannot reach {}: no path of live links joins them",
                             network.device_name(network.gpu_device(from)),
                             network.device_name(network.gpu_device(to))));
}

DomainRoutes::DomainRoutes(const Network& network, LinkTable& table) : network_(network), table_(table) {
  for (CableId cable = network.nic_cable(network.nics());
       cable < static_cast<CableId>(network.cables().size()); ++cable) {
    table.add_cable(cable);
  }
}

LinkId DomainRoutes::direct_link(GpuId from, GpuId to) const {
  if (network_.clique_gpus() == 1) {
    return LinkTable::none;
  }
  const std::optional<CableId> cable = network_.direct_cable(from, to);
  const LinkId forward = cable ? table_.link_of(*cable) : LinkTable::none;
  return forward == LinkTable::none || from < to ? forward : forward + 1;
}

LinkId DomainRoutes::uplink(GpuId gpu) const {
  const std::optional<CableId> cable = network_.port_cable(gpu);
  return cable ? table_.link_of(*cable) : LinkTable::none;
}

void DomainRoutes::route(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads) const {
  if (const LinkId direct = direct_link(from, to); direct != LinkTable::none) {
    loads.push_back({direct, weight});
    return;
  }
  if (uplink(from) != LinkTable::none && uplink(to) != LinkTable::none) {
    loads.push_back({uplink(from), weight});
    loads.push_back({uplink(to) + 1, weight});
    return;
  }
  std::vector<GpuId> detours;
  const GpuId first = from - from % network_.nodes().gpus;
  for (GpuId via = first; via < first + network_.nodes().gpus; ++via) {
    if (via != from && via != to && direct_link(from, via) != LinkTable::none &&
        direct_link(via, to) != LinkTable::none) {
      detours.push_back(via);
    }
  }
  if (detours.empty()) {
    fail_unreachable(network_, from, to);
  }
  for (const GpuId via : detours) {
    loads.push_back({direct_link(from, via), weight / static_cast<double>(detours.size())});
    loads.push_back({direct_link(via, to), weight / static_cast<double>(detours.size())});
  }
}

void DomainRoutes::route_all(std::span<const Participant> participants, std::vector<LinkLoad>& loads) const {
  const auto is_cut_off = [&](const Participant& one) { return uplink(one.gpu) == LinkTable::none; };
  if (network_.clique_gpus() > 1 || std::any_of(participants.begin(), participants.end(), is_cut_off)) {
    for (const Participant& from : participants) {
      for (const Participant& to : participants) {
        if (from.gpu != to.gpu) {
          route(from.gpu, to.gpu, from.sent * to.received, loads);
        }
      }
    }
    return;
  }
  double sent = 0;
  double received = 0;
  for (const Participant& one : participants) {
    sent += one.sent;
    received += one.received;
  }
  // A chip's torus links are pooled as one port. Rings and pipelines are laid along neighbours, but in an
  // exchange of all with all each byte takes a port at every hop.
  const bool torus = network_.nodes().scale_up == ScaleUp::Torus;
  const double hops = torus ? mean_torus_hops(near_cube(static_cast<int>(participants.size()))) : 1;
  for (const Participant& one : participants) {
    loads.push_back({uplink(one.gpu), hops * one.sent * (received - one.received)});
    loads.push_back({uplink(one.gpu) + 1, hops * one.received * (sent - one.sent)});
  }
}

}  // namespace lockstep::topology
