// The all-to-all: every rank sends 1/n of its buffer straight to each of the others.
#include <algorithm>

#include "sim/collectives/schedule.hpp"

namespace lockstep::sim {

namespace {

using workloads::CollectiveKind;

std::optional<Schedule> direct_schedule(CollectiveKind kind, const Shape& shape, Reducers) {
  if (kind != CollectiveKind::AllToAll) {
    return std::nullopt;
  }
  const double ranks = shape.ranks;
  const double through_a_nic = (ranks - shape.per_domain) * shape.per_domain / shape.rails;
  return Schedule{.scale_up_load = (shape.per_domain - 1) / ranks,
                  .nic_load = through_a_nic / ranks,
                  .scale_up_hops = ranks - 1,
                  .fabric_hops = shape.domains > 1 ? 1.0 : 0.0,
                  .connections = std::max(1.0, shape.domains > 1 ? through_a_nic : ranks - 1),
                  .remote_peers = shape.ranks - shape.per_domain};
}

void direct_traffic(CollectiveKind, const Group& group, Shares shares, TrafficBuilder& builder) {
  std::vector<double> sent(shares.sent.begin(), shares.sent.end());
  for (double& share : sent) {
    share /= group.shape.ranks;
  }
  builder.all_pairs(group.gpus, sent, shares.received);
}

}  // namespace

const AlgorithmModel direct_algorithm = {Algorithm::Direct, direct_schedule, direct_traffic};

}  // namespace lockstep::sim
