#include "sim/collectives/group.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace lockstep::sim {
namespace {

void split_by_site(Group& group, const topology::Router& router) {
  group.sites.clear();
  const auto site_of = [&](const Group::Domain& domain) { return router.site_of(domain.gpus.front()); };
  const auto is_away = [&](const Group::Domain& domain) {
    return site_of(domain) != site_of(group.domains.front());
  };
  if (group.domains.size() < 2 || std::ranges::none_of(group.domains, is_away)) {
    return;
  }
  std::map<int, size_t> position_of_site;
  for (const topology::GpuId gpu : group.gpus) {
    const size_t position =
        position_of_site.try_emplace(router.site_of(gpu), group.sites.size()).first->second;
    group.sites.resize(position_of_site.size());
    group.sites[position].gpus.push_back(gpu);
  }
  for (Group& part : group.sites) {
    rearrange(part, router);
  }
  group.shape.sites = static_cast<int>(group.sites.size());
}

}  // namespace

Group arrange(std::vector<topology::GpuId> gpus, const topology::Router& router) {
  Group group{std::move(gpus)};
  rearrange(group, router);
  return group;
}

void rearrange(Group& group, const topology::Router& router) {
  // Domains that come in rising order are all different, and need not be looked up.
  std::map<int, size_t> position_of_domain;
  size_t domains = 0;
  size_t position = 0;
  int last = -1;
  for (const topology::GpuId gpu : group.gpus) {
    const int domain = router.domain_of(gpu);
    if (domain < last && position_of_domain.empty()) {
      for (size_t earlier = 0; earlier < domains; ++earlier) {
        position_of_domain.emplace(router.domain_of(group.domains[earlier].gpus.front()), earlier);
      }
    }
    if (domain != std::exchange(last, domain)) {
      position = position_of_domain.empty() ? domains
                                            : position_of_domain.try_emplace(domain, domains).first->second;
    }
    if (position == domains) {
      group.domains.resize(std::max(group.domains.size(), ++domains));
      group.domains[position].gpus.clear();
      group.domains[position].gateways.clear();
    }
    group.domains[position].gpus.push_back(gpu);
  }
  group.domains.resize(domains);
  const auto ranks = static_cast<int>(group.gpus.size());
  group.shape = {.ranks = ranks, .domains = static_cast<int>(domains), .rails = ranks};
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
  split_by_site(group, router);
}

}  // namespace lockstep::sim
