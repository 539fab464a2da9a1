#include "analysis/search/job_size.hpp"

#include <algorithm>
#include <cmath>

#include "workloads/plan/layout.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {
namespace {

std::int64_t gpus_of_replica(const workloads::Plan& plan) {
  return std::int64_t{plan.tp} * plan.cp * plan.pp;
}

int room_for_job(const Scenario& scenario, const workloads::Plan& plan, int fewest_gpus) {
  const platforms::Cluster& cluster = scenario.cluster;
  const int spares = scenario.failures ? scenario.failures->spares.value_or(0) : 0;
  const int nodes = std::max(0, installed_nodes(cluster) - spares);
  const std::vector<int> runs = runs_at_risk(cluster, runs_to_keep_whole(plan, fewest_gpus));
  return room_for_runs(cluster, nodes * *cluster.gpus_per_node,
                       cluster.segment_gpus.value_or(runs.empty() ? 1 : runs.front()));
}

}  // namespace

std::optional<JobSize> largest_job(const Scenario& scenario, const workloads::Plan& plan) {
  const std::int64_t replica = gpus_of_replica(plan);
  const std::int64_t set = fewest_replicas(plan);
  if (1.0 * replica * set > *scenario.cluster.installed_gpus) {
    return std::nullopt;
  }
  // These schedules take their micro-batches in rounds.
  const bool is_two_way = shape_of(plan.schedule) == workloads::PipelineShape::TwoWay;
  const double in_round = is_two_way ? 2 : plan.virtual_stages > 1 ? plan.pp : 1;
  const auto wanted = static_cast<double>(scenario.training->global_batch);
  const int room = room_for_job(scenario, plan, static_cast<int>(replica * set));
  for (std::int64_t replicas = room / (replica * set) * set; replicas > 0; replicas -= set) {
    const double unit = in_round * plan.micro_batch * static_cast<double>(replicas);
    if (const double batch = unit * std::round(wanted / unit);
        std::abs(batch - wanted) <= batch_tolerance * wanted) {
      return JobSize{static_cast<int>(replicas * replica), std::llround(batch)};
    }
  }
  return std::nullopt;
}

JobSize smallest_job_like(const workloads::Plan& plan, JobSize size) {
  const auto gpus = static_cast<int>(gpus_of_replica(plan) * fewest_replicas(plan));
  return {gpus, size.global_batch / (size.gpus / gpus)};
}

}  // namespace lockstep::analysis
