#include "sim/collectives/across_sites.hpp"

#include <algorithm>

namespace lockstep::sim {
namespace {

using workloads::CollectiveKind;

/// Each site has, or ends with, an equal part of the buffer, and the link between two sites carries that part
/// once for a gather or a scatter and twice for an all-reduce. Two sites can simply swap their sums.
Schedule::Crossing crossing_of(CollectiveKind kind, const Shape& shape) {
  const double sites = shape.sites;
  const double ranks_in_site = shape.ranks / sites;
  const double of_link = kind == CollectiveKind::Broadcast   ? 1
                         : kind == CollectiveKind::AllReduce ? 2 / sites
                         : kind == CollectiveKind::AllToAll  ? ranks_in_site / sites
                                                             : 1 / sites;
  return {of_link, of_link * (sites - 1) / ranks_in_site,
          kind == CollectiveKind::AllReduce && sites > 2 ? 2 : 1};
}

std::vector<topology::GpuId> gateways_of(const Group& group) {
  std::vector<topology::GpuId> gateways;
  for (const Group::Domain& domain : group.domains) {
    gateways.insert(gateways.end(), domain.gateways.begin(), domain.gateways.end());
  }
  return gateways;
}

}  // namespace

Shape shape_inside_site(const Group& group) {
  return std::ranges::max_element(group.sites, {}, &Group::shape)->shape;
}

void add_crossing(Choice& choice, CollectiveKind kind, Bytes buffer, const Shape& whole,
                  const Protocol& protocol) {
  Schedule& schedule = choice.schedule;
  if (whole.ranks == whole.sites && kind != CollectiveKind::AllToAll) {
    schedule = {};  // A site of one rank has nothing to do but cross.
  }
  schedule.crossing = crossing_of(kind, whole);
  if (kind != CollectiveKind::AllToAll) {
    schedule.nic_load += schedule.crossing.of_gpu / schedule.volume;
    schedule.fabric_hops += schedule.crossing.hops;
  }
  choice.estimate = protocol.estimate(schedule, whole.ranks, buffer);
}

void hierarchical_traffic(const Choice& choice, CollectiveKind kind, const Group& group, Reducers reducers,
                          TrafficBuilder& builder) {
  std::vector<std::vector<topology::GpuId>> gateways;
  const Progress of_all_sites = builder.progress();
  for (const Group& part : group.sites) {
    builder.report_to(nth_portion_of(of_all_sites, gateways.size(), group.sites.size()));
    gateways.push_back(gateways_of(part));
    if (part.shape.ranks > 1) {
      const bool can_run = choice.algorithm->schedule(kind, part.shape, reducers).has_value();
      (can_run ? *choice.algorithm : ring_algorithm).traffic(kind, part, {}, builder);
    }
  }
  const double of_link = choice.schedule.crossing.of_link / choice.schedule.volume;
  const size_t senders = kind == CollectiveKind::Broadcast ? 1 : gateways.size();
  for (size_t from = 0; from < senders; ++from) {
    for (size_t to = 0; to < gateways.size(); ++to) {
      const size_t edges = from == to ? 0 : std::max(gateways[from].size(), gateways[to].size());
      for (size_t edge = 0; edge < edges; ++edge) {
        builder.edge(gateways[from][edge % gateways[from].size()], gateways[to][edge % gateways[to].size()],
                     of_link / static_cast<double>(edges));
      }
    }
  }
}

}  // namespace lockstep::sim
