#include "topology/routing/site_routes.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace lockstep::topology {

SiteRoutes::SiteRoutes(const Inside& inside, LinkTable& table) : inside_(inside), table_(table) {
  for (const Cable& cable : inside.network.site_cables()) {
    const LinkId forward = table.add_site_cable(cable);
    links_[{cable.a, cable.b}] = forward;
    links_[{cable.b, cable.a}] = forward + 1;
  }
}

Seconds SiteRoutes::route(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads) {
  const Seconds out = route_inside(from, to, Way::Out, weight, loads);
  loads.push_back({links_.at({inside_.network.site_of(from), inside_.network.site_of(to)}), weight});
  return out + route_inside(to, from, Way::In, weight, loads);
}

Seconds SiteRoutes::route_all(std::span<const Participant> everyone, std::vector<LinkLoad>& loads) {
  // Each site's sums, with one of its GPUs.
  std::map<int, Participant> sites;
  for (const Participant& one : everyone) {
    Participant& site =
        sites.try_emplace(inside_.network.site_of(one.gpu), Participant{one.gpu, 0, 0}).first->second;
    site.sent += one.sent;
    site.received += one.received;
  }
  Seconds slowest;
  for (const auto& [from, sender] : sites) {
    Participant others{0, 0, 0};
    for (const auto& [to, receiver] : sites) {
      if (to != from) {
        loads.push_back({links_.at({from, to}), sender.sent * receiver.received});
        others = {receiver.gpu, others.sent + receiver.sent, others.received + receiver.received};
      }
    }
    for (const Participant& one : everyone) {
      if (inside_.network.site_of(one.gpu) == from) {
        const Seconds out = route_inside(one.gpu, others.gpu, Way::Out, one.sent * others.received, loads);
        slowest = std::max(
            slowest, out + route_inside(one.gpu, others.gpu, Way::In, others.sent * one.received, loads));
      }
    }
  }
  return slowest;
}

std::string SiteRoutes::link_name(LinkId link) const {
  const auto ends = std::ranges::find(links_, link, [](const auto& entry) { return entry.second; })->first;
  return fmt::format("site{} -> site{}", ends.first, ends.second);
}

Seconds SiteRoutes::route_inside(GpuId gpu, GpuId peer, Way way, double weight,
                                 std::vector<LinkLoad>& loads) {
  const Network& network = inside_.network;
  Seconds slowest;
  for (int lane = 0; lane < network.lanes(); ++lane) {
    const double share = weight * inside_.lanes.share(gpu, gpu, lane);
    if (share == 0) {
      continue;
    }
    const std::optional<Gateways::Gateway> gateway = inside_.gateways.any(gpu, lane);
    if (!gateway) {
      fail_unreachable(network, gpu, peer);
    }
    const bool relays = gateway->gpu != gpu;
    if (relays) {
      inside_.domains.route(way == Way::Out ? gpu : gateway->gpu, way == Way::Out ? gateway->gpu : gpu, share,
                            loads);
    }
    loads.push_back({table_.link_of(network.nic_cable(gateway->nic)) + (way == Way::In ? 1 : 0), share});
    const int switches = cross_switches(terminal_at(*gateway, lane), way, share, loads);
    slowest =
        std::max(slowest, inside_.latency.through(switches) / 2 + (relays ? scale_up_latency : Seconds{}));
  }
  return slowest;
}

/// The way to the top is the first half of the way to the far end of the site.
int SiteRoutes::cross_switches(const Terminal& end, Way way, double weight, std::vector<LinkLoad>& loads) {
  const Network& network = inside_.network;
  const int first_node = network.site_of(end.gpu) * network.nodes_in_site();
  std::vector<LinkLoad> longest;
  int most_switches = 1;
  for (const int node : {first_node, first_node + network.nodes_in_site() - 1}) {
    const GpuId counterpart = node * network.nodes().gpus + end.gpu % network.nodes().gpus;
    const auto gateway = inside_.gateways.towards(counterpart, end.lane, inside_.gateways.island_of(end.nic));
    if (!gateway) {
      continue;
    }
    const Terminal far = terminal_at(*gateway, end.lane);
    std::vector<LinkLoad> route;
    const int switches = way == Way::Out ? inside_.switching.route(end, far, weight, route)
                                         : inside_.switching.route(far, end, weight, route);
    if (switches > most_switches) {
      most_switches = switches;
      longest = std::move(route);
    }
  }
  std::ranges::copy_if(longest, std::back_inserter(loads), [&](const LinkLoad& load) {
    const int stage = table_.links()[load.link].stage;
    return way == Way::Out ? stage < Link::across : stage > Link::across;
  });
  return most_switches;
}

Terminal SiteRoutes::terminal_at(const Gateways::Gateway& gateway, int lane) const {
  const Network& network = inside_.network;
  return {gateway.gpu, lane, network.domain_of(gateway.gpu), gateway.nic, network.leaf_of(gateway.nic)};
}

}  // namespace lockstep::topology
