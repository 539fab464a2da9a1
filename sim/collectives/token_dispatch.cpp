#include "sim/collectives/token_dispatch.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "workloads/trace/token_copies.hpp"

namespace lockstep::sim {
namespace {

using workloads::TokenRouting;

/// The share of a rank's buffer that must reach one holder of `size` of the group's ranks.
double share_for_holder(const TokenRouting& routing, double size, int ranks) {
  const double holders = ranks / size;
  return holders_reached(routing, holders) / holders / routing.top_k;
}

Schedule forwarding_schedule(const TokenRouting& routing, const Shape& shape) {
  const double received = holders_reached(routing, shape.ranks);
  const double sharing_a_nic = static_cast<double>(shape.per_domain) / shape.rails;
  return {.scale_up_load = received / routing.top_k * (shape.per_domain - 1) / shape.per_domain,
          .nic_load =
              share_for_holder(routing, shape.per_domain, shape.ranks) * (shape.domains - 1) * sharing_a_nic,
          .fabric_hops = shape.domains > 1 ? 1.0 : 0.0,
          .connections = std::max(1.0, (shape.domains - 1) * sharing_a_nic),
          .tokens = {{routing.library, static_cast<double>(routing.tokens) * received / routing.sms,
                      received / routing.top_k / routing.sms}}};
}

}  // namespace

bool forwards_tokens(const TokenRouting& routing) {
  return routing.library != workloads::TokenLibrary::DeepEpLowLatency;
}

Choice choose_for_tokens(const TokenRouting& routing, Bytes buffer, const Shape& shape,
                         const Protocol& protocol) {
  Schedule schedule = *direct_algorithm.schedule(workloads::CollectiveKind::AllToAll, shape, {});
  schedule.tokens = {routing.library};
  if (forwards_tokens(routing)) {
    schedule = forwarding_schedule(routing, shape);
  }
  return {&direct_algorithm, schedule, protocol.estimate(schedule, shape.ranks, buffer)};
}

void forwarded_token_traffic(const TokenRouting& routing, const Group& group, Shares shares,
                             TrafficBuilder& builder) {
  const int ranks = group.shape.ranks;
  std::unordered_map<topology::GpuId, double> load_of;
  for (int position = 0; position < ranks; ++position) {
    load_of[group.gpus[position]] = (routing.combines ? shares.sent : shares.received)[position];
  }
  const double for_a_gpu = share_for_holder(routing, 1, ranks) * ranks;
  Meter served(builder.progress(), group.domains.size());
  for (const Group::Domain& domain : group.domains) {
    const auto size = static_cast<double>(domain.gpus.size());
    std::vector<double> loads;
    for (const topology::GpuId gpu : domain.gpus) {
      loads.push_back(load_of[gpu]);
    }
    // Every GPU of the domain forwards an equal part of what each of them needs.
    const std::vector<double> forwarded(domain.gpus.size(), for_a_gpu / size);
    builder.all_pairs(domain.gpus, routing.combines ? loads : forwarded,
                      routing.combines ? forwarded : loads);

    // A busy domain gets more of the tokens, but none twice.
    const double busyness = std::accumulate(loads.begin(), loads.end(), 0.0) / size;
    const double crossing = std::min(share_for_holder(routing, size, ranks) * busyness, 1.0 / routing.top_k);
    for (const Group::Domain& home : group.domains) {
      for (size_t position = 0; &home != &domain && position < home.gpus.size(); ++position) {
        const topology::GpuId owner = home.gpus[position];
        const topology::GpuId relay = domain.gpus[position % domain.gpus.size()];
        builder.edge(routing.combines ? relay : owner, routing.combines ? owner : relay, crossing);
      }
    }
    served.add();
  }
}

}  // namespace lockstep::sim
