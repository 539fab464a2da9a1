// All-reduce in the scale-up switch (NVLS). Each GPU sends its buffer to the switch and gets the sum of one
// share back, then sends that share to be multicast. Between domains, the shares go through a double tree.
#include "sim/collectives/double_tree.hpp"

namespace lockstep::sim {

namespace {

using workloads::CollectiveKind;

double port_load(double gpus) {
  return 1 + 1 / gpus;
}

std::optional<Schedule> nvls_schedule(CollectiveKind kind, const Shape& shape, Reducers reducers) {
  // Between two GPUs, a ring moves less.
  if (kind != CollectiveKind::AllReduce || !reducers.in_scale_up_switch || shape.per_domain <= 2) {
    return std::nullopt;
  }
  return with_double_tree({.scale_up_load = port_load(shape.per_domain),
                           .kind = Schedule::Kind::SwitchReduction,
                           .switch_inputs = shape.per_domain},
                          shape);
}

std::optional<Schedule> in_one_domain(CollectiveKind kind, const Shape& shape, Reducers reducers) {
  return shape.domains == 1 ? nvls_schedule(kind, shape, reducers) : std::nullopt;
}

std::optional<Schedule> across_domains(CollectiveKind kind, const Shape& shape, Reducers reducers) {
  return shape.domains > 1 ? nvls_schedule(kind, shape, reducers) : std::nullopt;
}

void nvls_traffic(CollectiveKind, const Group& group, Shares, TrafficBuilder& builder) {
  for (const Group::Domain& domain : group.domains) {
    builder.circulate(domain, port_load(static_cast<double>(domain.gpus.size())));
  }
  add_double_tree(group, builder);
}

}  // namespace

const AlgorithmModel nvls_algorithm = {Algorithm::Nvls, in_one_domain, nvls_traffic};
const AlgorithmModel nvls_tree_algorithm = {Algorithm::NvlsTree, across_domains, nvls_traffic};

}  // namespace lockstep::sim
