#include "analysis/whole_run/replica_groups.hpp"

#include <algorithm>
#include <array>

#include "analysis/step/step.hpp"
#include "workloads/layers/model_counts.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/training/job.hpp"

namespace lockstep::analysis {
namespace {

std::vector<int> group_of_each_rank(const workloads::Plan& plan) {
  std::vector<int> groups = place_of_each_rank(plan, workloads::Axis::Dp);
  for (int& group : groups) {
    group /= *plan.dp / plan.replica_groups;
  }
  return groups;
}

/// Each rank of the first group sends its shard of the state to its counterpart in the second.
workloads::Trace state_transfer(const Scenario& scenario, const std::vector<int>& group_of_rank,
                                Bytes state) {
  const workloads::Job job(*scenario.model, scenario.plan, *scenario.training);
  workloads::Trace trace{.program_of_rank = std::vector<int>(group_of_rank.size(), 0),
                         .blocks = {{"idle", {}}},
                         .communicators = {{.name = "peers", .pairs = true}}};
  for (int stage = 0; stage < scenario.plan.pp; ++stage) {
    const Bytes shard = state * (job.shard_of(job.stage_parameters(stage)) / parameters(*scenario.model));
    trace.blocks.push_back({"send", {{"state", workloads::Send{0, shard}, workloads::Purpose::OtherComm}}});
    trace.blocks.push_back(
        {"receive", {{"state", workloads::Receive{0, shard}, workloads::Purpose::OtherComm}}});
  }
  const std::vector<int> stages = stage_of_each_rank(scenario.plan);
  std::array<std::vector<int>, 2> ranks;
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    if (const int group = group_of_rank[rank]; group < 2) {
      ranks[group].push_back(rank);
      trace.program_of_rank[rank] = 1 + 2 * stages[rank] + group;
    }
  }
  for (size_t pair = 0; pair < ranks[0].size(); ++pair) {
    trace.communicators[0].groups.push_back({ranks[0][pair], ranks[1][pair]});
  }
  return trace;
}

}  // namespace

sim::ReplicaGroups replica_groups_of(const Scenario& scenario, Bytes state, sim::ReplayOptions options) {
  const platforms::Cluster& cluster = scenario.cluster;
  const std::vector<int> group_of_rank = group_of_each_rank(scenario.plan);
  sim::ReplicaGroups groups{.count = scenario.plan.replica_groups};
  groups.of_node.resize((cluster.gpus + *cluster.gpus_per_node - 1) / *cluster.gpus_per_node);
  for (int rank = 0; rank < cluster.gpus; ++rank) {
    std::vector<int>& of_node = groups.of_node[rank / *cluster.gpus_per_node];
    if (std::ranges::count(of_node, group_of_rank[rank]) == 0) {
      of_node.push_back(group_of_rank[rank]);
    }
  }
  groups.planned_restart = scenario.failures->restart_of(cluster.gpus / groups.count);

  options.in_job = false;
  options.recorded_ranks.clear();
  sim::Machine machine = machine_of(scenario);
  groups.transfer = sim::replay(state_transfer(scenario, group_of_rank, state), machine, options).time;
  return groups;
}

}  // namespace lockstep::analysis
