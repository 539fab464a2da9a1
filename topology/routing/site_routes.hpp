// Routes between sites. Traffic climbs to the top of its own site's fabric, crosses the long link, and comes
// down from the top of the other.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "topology/network/latency.hpp"
#include "topology/routing/domain_routes.hpp"
#include "topology/routing/gateways.hpp"
#include "topology/routing/lanes.hpp"
#include "topology/routing/switching.hpp"

namespace lockstep::topology {

class SiteRoutes {
 public:
  /// What routes inside a site. It must all outlive this.
  struct Inside {
    const Network& network;
    const DomainRoutes& domains;
    const Gateways& gateways;
    const Lanes& lanes;
    Switching& switching;
    FabricLatency latency;
  };

  /// Adds the long links to `table`.
  SiteRoutes(const Inside& inside, LinkTable& table);

  // Both return the time that a small message takes inside the sites.
  Seconds route(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads);
  /// For all pairs of different sites.
  Seconds route_all(std::span<const Participant> everyone, std::vector<LinkLoad>& loads);

  std::string link_name(LinkId link) const;

 private:
  enum class Way { Out, In };

  /// Between a GPU and the top of its fabric. `peer` is only for the message if there is no route.
  Seconds route_inside(GpuId gpu, GpuId peer, Way way, double weight, std::vector<LinkLoad>& loads);
  /// Returns the switches on a path up to the top and down again.
  int cross_switches(const Terminal& end, Way way, double weight, std::vector<LinkLoad>& loads);
  Terminal terminal_at(const Gateways::Gateway& gateway, int lane) const;

  Inside inside_;
  const LinkTable& table_;
  /// By the sending and the receiving site.
  std::map<std::pair<int, int>, LinkId> links_;
};

}  // namespace lockstep::topology
