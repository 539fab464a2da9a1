#include "sim/collectives/group.hpp"

#include <algorithm>
#include <map>

namespace lockstep::sim {

Group arrange(std::vector<topology::GpuId> gpus, const topology::Router& router) {
  Group group;
  std::map<int, size_t> position_of_domain;
  for (const topology::GpuId gpu : gpus) {
    const auto [entry, is_new] = position_of_domain.try_emplace(router.domain_of(gpu), group.domains.size());
    (is_new ? group.domains.emplace_back() : group.domains[entry->second]).gpus.push_back(gpu);
  }
  const auto ranks = static_cast<int>(gpus.size());
  group.shape = {.ranks = ranks, .domains = static_cast<int>(group.domains.size()), .rails = ranks};
  for (Group::Domain& domain : group.domains) {
    // In the machine's order, GPUs that share a NIC are neighbours, and equal positions are on one rail.
    std::sort(domain.gpus.begin(), domain.gpus.end());
    for (const topology::GpuId gpu : domain.gpus) {
      if (domain.gateways.empty() || router.nic_of(domain.gateways.back()) != router.nic_of(gpu)) {
        domain.gateways.push_back(gpu);
      }
    }
    group.shape.per_domain = std::max(group.shape.per_domain, static_cast<int>(domain.gpus.size()));
    group.shape.rails = std::min(group.shape.rails, static_cast<int>(domain.gateways.size()));
  }
  group.gpus = std::move(gpus);
  return group;
}

}  // namespace lockstep::sim
