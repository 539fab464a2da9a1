// Rings: n - 1 steps in which each rank passes 1/n of the buffer to the next, twice over for an all-reduce.
// Across domains there is one ring for each rail, so that every NIC carries an equal part.
#include "sim/collectives/schedule.hpp"

namespace lockstep::sim {

namespace {

using workloads::CollectiveKind;

/// Of the edges that leave a domain's GPUs, one in each ring crosses the fabric instead.
double share_inside(size_t gpus, int domains) {
  return domains == 1 ? 1 : 1 - 1.0 / static_cast<double>(gpus);
}

std::optional<Schedule> ring_schedule(CollectiveKind kind, const Shape& shape, Reducers) {
  if (kind == CollectiveKind::AllToAll) {
    return std::nullopt;
  }
  const double laps = kind == CollectiveKind::AllReduce ? 2 : 1;
  const double steps = laps * (shape.ranks - 1);
  const double fabric_hops = laps * (shape.domains - 1);
  return Schedule{.volume = kind == CollectiveKind::Broadcast ? 1 : steps / shape.ranks,
                  .scale_up_load = share_inside(shape.per_domain, shape.domains),
                  .nic_load = shape.domains > 1 ? 1.0 / shape.rings() : 0,
                  .scale_up_hops = steps - fabric_hops,
                  .fabric_hops = fabric_hops,
                  .lock_steps = shape.domains > 1 ? steps : 0};
}

void ring_traffic(CollectiveKind kind, const Group& group, Shares, TrafficBuilder& builder) {
  const Shape& shape = group.shape;
  // A broadcast need not return to its root.
  const bool closed = kind != CollectiveKind::Broadcast;
  Meter passed(builder.progress(), shape.domains);
  for (int index = 0; index < shape.domains; ++index) {
    const Group::Domain& domain = group.domains[index];
    const double inside = share_inside(domain.gpus.size(), shape.domains);
    if (closed || shape.domains > 1) {
      builder.circulate(domain, inside);
    } else {
      for (size_t position = 1; position < group.gpus.size(); ++position) {
        builder.edge(group.gpus[position - 1], group.gpus[position], 1);
      }
    }
    if (shape.domains > 1 && (closed || index + 1 < shape.domains)) {
      const Group::Domain& next = group.domains[(index + 1) % shape.domains];
      for (int rail = 0; rail < shape.rings(); ++rail) {
        builder.edge(domain.gateways[rail], next.gateways[rail], 1.0 / shape.rings());
      }
    }
    passed.add();
  }
}

}  // namespace

const AlgorithmModel ring_algorithm = {Algorithm::Ring, ring_schedule, ring_traffic};

}  // namespace lockstep::sim
