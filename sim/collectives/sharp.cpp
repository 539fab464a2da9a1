// All-reduce in the fabric's switches (SHARP). A domain reduces and scatters the buffer over its rails, and
// each NIC sends its share up once and gets the sum back once. A switch passes on one stream for all of its
// children, which loads the links as one lap of a ring does.
#include "sim/collectives/schedule.hpp"

namespace lockstep::sim {

namespace {

using workloads::CollectiveKind;

double scatter_and_gather_load(double gpus) {
  return 2 * (gpus - 1) / gpus;
}

std::optional<Schedule> sharp_schedule(CollectiveKind kind, const Shape& shape, Reducers reducers) {
  if (kind != CollectiveKind::AllReduce || !reducers.in_fabric || shape.domains == 1) {
    return std::nullopt;
  }
  return Schedule{.scale_up_load = scatter_and_gather_load(shape.per_domain),
                  .nic_load = 1.0 / shape.rails,
                  .scale_up_hops = 2.0 * (shape.per_domain - 1),
                  .fabric_hops = 2,
                  .stages = 1};
}

void sharp_traffic(CollectiveKind, const Group& group, Shares, TrafficBuilder& builder) {
  const Shape& shape = group.shape;
  for (int index = 0; index < shape.domains; ++index) {
    const Group::Domain& domain = group.domains[index];
    const Group::Domain& next = group.domains[(index + 1) % shape.domains];
    builder.circulate(domain, scatter_and_gather_load(static_cast<double>(domain.gpus.size())));
    for (int rail = 0; rail < shape.rails; ++rail) {
      builder.edge(domain.gateways[rail], next.gateways[rail], 1.0 / shape.rails);
    }
  }
}

}  // namespace

const AlgorithmModel sharp_algorithm = {Algorithm::Sharp, sharp_schedule, sharp_traffic};

}  // namespace lockstep::sim
