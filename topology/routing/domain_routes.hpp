// Routes between the GPUs of one scale-up domain.
#pragma once

#include <span>
#include <vector>

#include "topology/network/network.hpp"
#include "topology/routing/link_table.hpp"

namespace lockstep::topology {

/// A GPU's part in an exchange among many.
struct Participant {
  GpuId gpu = 0;
  double sent = 0;
  double received = 0;
};

/// Throws the RunError that names a pair without a route.
[[noreturn]] void fail_unreachable(const Network& network, GpuId from, GpuId to);

class DomainRoutes {
 public:
  /// Adds the scale-up links to `table`. It and the network must outlive this.
  DomainRoutes(const Network& network, LinkTable& table);

  /// A direct cable if there is one, or else the domain's switch, or else two hops through the mesh.
  void route(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads) const;

  /// Every ordered pair of one domain's participants.
  void route_all(std::span<const Participant> participants, std::vector<LinkLoad>& loads) const;

 private:
  LinkId direct_link(GpuId from, GpuId to) const;
  LinkId uplink(GpuId gpu) const;

  const Network& network_;
  const LinkTable& table_;
};

}  // namespace lockstep::topology
