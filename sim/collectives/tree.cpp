// The tree all-reduce: a chain through each domain, and a double binary tree between domains. Its latency
// grows with the logarithm of the domains, where a ring's grows with the ranks.
#include "sim/collectives/double_tree.hpp"

namespace lockstep::sim {

namespace {

using workloads::CollectiveKind;

/// The buffer goes up a chain and back down. The rails' chains start at different GPUs.
double chain_load(double gpus) {
  return 2 * (gpus - 1) / gpus;
}

std::optional<Schedule> tree_schedule(CollectiveKind kind, const Shape& shape, Reducers) {
  if (kind != CollectiveKind::AllReduce) {
    return std::nullopt;
  }
  return with_double_tree({.scale_up_load = chain_load(shape.per_domain),
                           .scale_up_hops = 2.0 * (shape.per_domain - 1),
                           .kind = Schedule::Kind::Tree},
                          shape);
}

void tree_traffic(CollectiveKind, const Group& group, Shares, TrafficBuilder& builder) {
  for (const Group::Domain& domain : group.domains) {
    builder.circulate(domain, chain_load(static_cast<double>(domain.gpus.size())));
  }
  add_double_tree(group, builder);
}

}  // namespace

const AlgorithmModel tree_algorithm = {Algorithm::Tree, tree_schedule, tree_traffic};

}  // namespace lockstep::sim
