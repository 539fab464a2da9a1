// Collectives in the fabric's switches (SHARP, which NCCL calls CollNet). In an all-reduce, a domain reduces
// and scatters the buffer over its rails, and each NIC sends its share up once and gets the sum back once. A
// switch passes on one stream for all of its children, which loads the links as one lap of a ring does.
//
// In a reduce-scatter only a domain's own part of the sum comes back. In an all-gather only its own part goes
// up, and the switches multicast the whole.
#include "sim/collectives/schedule.hpp"

namespace lockstep::sim {

namespace {

using workloads::CollectiveKind;

/// Inside a domain: a scatter, a gather, or both.
double passes_of(CollectiveKind kind) {
  return kind == CollectiveKind::AllReduce ? 2 : 1;
}

double load_inside(CollectiveKind kind, double gpus) {
  return passes_of(kind) * (gpus - 1) / gpus;
}

std::optional<Schedule> sharp_schedule(CollectiveKind kind, const Shape& shape, Reducers reducers) {
  // For these two NCCL needs a NIC for every GPU (src/graph/tuning.cc).
  const bool is_half = kind == CollectiveKind::AllGather || kind == CollectiveKind::ReduceScatter;
  const bool is_offered = kind == CollectiveKind::AllReduce || (is_half && shape.rings() == shape.per_domain);
  if (!is_offered || !reducers.in_fabric || shape.domains == 1) {
    return std::nullopt;
  }
  return Schedule{.scale_up_load = load_inside(kind, shape.per_domain),
                  .nic_load = 1.0 / shape.rings(),
                  .scale_up_hops = passes_of(kind) * (shape.per_domain - 1),
                  .fabric_hops = 2,
                  .stages = 1,
                  .trees = shape.rings()};
}

void sharp_traffic(CollectiveKind kind, const Group& group, Shares, TrafficBuilder& builder) {
  const Shape& shape = group.shape;
  const double whole = 1.0 / shape.rings();
  const double rising = kind == CollectiveKind::AllGather ? whole / shape.domains : whole;
  const double falling = kind == CollectiveKind::ReduceScatter ? whole / shape.domains : whole;
  Meter passed(builder.progress(), shape.domains);
  for (int index = 0; index < shape.domains; ++index) {
    const Group::Domain& domain = group.domains[index];
    const Group::Domain& next = group.domains[(index + 1) % shape.domains];
    builder.circulate(domain, load_inside(kind, static_cast<double>(domain.gpus.size())));
    for (int rail = 0; rail < shape.rings(); ++rail) {
      builder.uneven_edge(domain.gateways[rail], next.gateways[rail], rising, falling);
    }
    passed.add();
  }
}

}  // namespace

const AlgorithmModel sharp_algorithm = {Algorithm::Sharp, sharp_schedule, sharp_traffic};

}  // namespace lockstep::sim
