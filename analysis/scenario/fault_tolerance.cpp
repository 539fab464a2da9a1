#include "analysis/scenario/fault_tolerance.hpp"

#include <fmt/core.h>

#include "common/text.hpp"

namespace lockstep::analysis {

void make_room_for_recovery(Scenario& scenario) {
  if (!scenario.failures || !scenario.training) {
    return;
  }
  scenario.plan.replica_groups = scenario.failures->replica_groups.value_or(1);
  if (!scenario.cluster.segment_gpus && !lists_nodes(scenario.cluster)) {
    scenario.cluster.spare_nodes_per_domain = scenario.failures->room_for_spares();
  }
}

void check_spares(const Scenario& scenario, Problems& problems) {
  const platforms::Cluster& cluster = scenario.cluster;
  if (!scenario.training || cluster.domain_gpus == cluster.gpus_per_node) {
    return;
  }
  if (const int free = free_nodes_per_domain(cluster); scenario.failures->spares_per_domain > free) {
    problems.add("failures.spares_per_domain",
                 fmt::format("is {}, but the job leaves only {} of a domain's {} nodes free. Lower it{}",
                             *scenario.failures->spares_per_domain, free,
                             *cluster.domain_gpus / *cluster.gpus_per_node,
                             job_nodes_per_domain(cluster) > 1 ? ", or lower cluster.segment_gpus" : ""));
  } else if (const int room = room_for_runs(cluster, *cluster.installed_gpus, 1); room < cluster.gpus) {
    problems.add("failures.spares_per_domain",
                 fmt::format("with {} spare nodes in each domain, the machine has room for only {} of the "
                             "job's {} GPUs. Lower it, or raise cluster.installed_gpus",
                             cluster.spare_nodes_per_domain, with_commas(room), with_commas(cluster.gpus)));
  }
}

}  // namespace lockstep::analysis
