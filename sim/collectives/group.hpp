// A group of GPUs as a collective library sees it: who shares a domain, and how many NICs can work at once.
#pragma once

#include <compare>
#include <vector>

#include "topology/routing/router.hpp"

namespace lockstep::sim {

/// All that the choice of an algorithm depends on.
struct Shape {
  int ranks = 0;
  int domains = 0;
  /// In the fullest domain.
  int per_domain = 0;
  /// The NICs of the domain that has the fewest.
  int rails = 0;
  int sites = 1;

  /// The rings or trees that run side by side, each through a NIC of its own. NCCL searches for at most
  /// MAXCHANNELS / 2 rings and as many trees (src/init.cc), and NVLS has at most NCCL_MAX_NVLS_ARITY heads.
  int rings() const { return rails < 32 ? rails : 32; }

  auto operator<=>(const Shape&) const = default;
};

struct Group {
  struct Domain {
    std::vector<topology::GpuId> gpus;
    /// One GPU for each different NIC.
    std::vector<topology::GpuId> gateways;
  };

  /// In the group's own order.
  std::vector<topology::GpuId> gpus;
  /// In the order of their first members.
  std::vector<Domain> domains;
  Shape shape;
  /// Its part in each site, in the order of their first members. Empty if it stays in one.
  std::vector<Group> sites;
};

Group arrange(std::vector<topology::GpuId> gpus, const topology::Router& router);

/// The same for `group.gpus`. It uses again the storage of whatever the group was before.
void rearrange(Group& group, const topology::Router& router);

}  // namespace lockstep::sim
