#include "analysis/whole_run/checkpoint_costs.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/step/step.hpp"
#include "sim/whole_run/checkpoint_traffic.hpp"
#include "workloads/layers/model_counts.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/training/job.hpp"

namespace lockstep::analysis {
namespace {

/// A drain that runs beside training gets its fair half of a NIC.
constexpr double drain_share_of_nic = 0.5;

/// FP32 weights and Adam's two moments, and in mixed precision the 16-bit weights too. No gradients.
Bytes state_size(const Scenario& scenario) {
  const bool mixed = scenario.training->precision != Precision::Fp32;
  const Bytes per_parameter = element_size(Precision::Fp32) +
                              2 * element_size(scenario.training->moment_precision) +
                              (mixed ? element_size(Precision::Bf16) : Bytes{});
  return workloads::parameters(*scenario.model) * per_parameter;
}

/// Of the ranks that hold the same shard of the optimizer's state, the first writes it.
std::vector<Bytes> bytes_of_each_rank(const Scenario& scenario, Bytes size) {
  using workloads::Group;
  const workloads::Job job(*scenario.model, scenario.plan, *scenario.training);
  std::vector<Bytes> state_of_stage(scenario.plan.pp);
  for (int stage = 0; stage < scenario.plan.pp; ++stage) {
    const double copies = group_size(scenario.plan, workloads::Group::OppositeStages);
    state_of_stage[stage] = Bytes{job.shard_of(job.stage_parameters(stage)) / copies};
  }
  const std::vector<int> stages = workloads::stage_of_each_rank(scenario.plan);
  std::vector<Bytes> bytes(stages.size());
  for (const Group copies : {Group::Replicas, Group::ExpertReplicas}) {
    for (const std::vector<int>& holders : workloads::communicator_of(scenario.plan, copies).groups) {
      bytes[holders.front()] = state_of_stage[stages[holders.front()]];
    }
  }
  const double scale = size / std::accumulate(bytes.begin(), bytes.end(), Bytes{});
  for (Bytes& share : bytes) {
    share = share * scale;
  }
  return bytes;
}

/// The checkpoint's bytes, where they start from.
class State {
 public:
  State(const Scenario& scenario, Bytes size)
      : cluster_(scenario.cluster), of_node_(platforms::job_nodes(scenario.cluster)) {
    const std::vector<Bytes> of_rank = bytes_of_each_rank(scenario, size);
    for (size_t rank = 0; rank < of_rank.size(); ++rank) {
      of_node_[node_of_rank(cluster_, static_cast<int>(rank))] += of_rank[rank];
    }
    host_copy_ = *std::max_element(of_rank.begin(), of_rank.end()) / cluster_.gpu.host_link;
  }

  /// Between the GPUs and their hosts' memory.
  Seconds host_copy() const { return host_copy_; }
  ByteRate nics() const { return *cluster_.nic_bandwidth * *cluster_.nics_per_node; }

  /// From host memory to the store, with at most `share` of the NICs if it goes through them.
  Seconds drain(double share) const { return through_store(cluster_.storage.bandwidth, share); }
  /// Straight from or to the GPUs, through host memory as it goes.
  Seconds write() const { return std::max(host_copy_, drain(1)); }
  Seconds read() const {
    const ByteRate store = cluster_.storage.read_bandwidth.value_or(cluster_.storage.bandwidth);
    return std::max(host_copy_, through_store(store, 1));
  }
  Seconds fast_transfer(sim::FastMedium medium) const {
    const ByteRate link =
        medium == sim::FastMedium::PeerMemory ? nics() : cluster_.storage.local_disk_bandwidth;
    return std::max(host_copy_, sim::transfer_time(of_node_, link, std::nullopt));
  }

 private:
  Seconds through_store(ByteRate store, double share) const {
    const platforms::Storage& storage = cluster_.storage;
    const ByteRate link =
        storage.shares_fabric ? std::min(storage.node_bandwidth, nics() * share) : storage.node_bandwidth;
    return sim::transfer_time(of_node_, link, store);
  }

  const platforms::Cluster& cluster_;
  std::vector<Bytes> of_node_;
  Seconds host_copy_;
};

void check_paths(const sim::Checkpoint& checkpoint, const platforms::Cluster& cluster) {
  Problems problems;
  if (cluster.storage.shares_fabric && *cluster.nics_per_node == 0) {
    problems.add("cluster.storage.shares_fabric",
                 "true needs NICs, but cluster.nics_per_node is 0. Set it to false");
  }
  if (checkpoint.fast && checkpoint.fast->medium == sim::FastMedium::PeerMemory &&
      (platforms::job_nodes(cluster) == 1 || *cluster.nics_per_node == 0)) {
    problems.add("checkpoint.fast.medium",
                 "peer-memory needs a second node, and a NIC by which to reach it. Use local-disk");
  }
  problems.throw_if_any();
}

void warn_of_replaced_settings(const sim::Checkpoint& checkpoint, Warnings& warnings) {
  const bool simulates_a_stall = checkpoint.mode == sim::SaveMode::Async || !checkpoint.write_time ||
                                 (checkpoint.fast && !checkpoint.fast->write_time);
  if (checkpoint.overhead > Seconds{} && !simulates_a_stall) {
    warnings.emplace_back(
        "checkpoint.overhead has no effect, since write_time gives the whole of a sync save");
  }
}

/// Replays a step while the checkpoint leaves through the training NICs.
Seconds step_while_draining(const Scenario& scenario, ByteRate drain_rate, sim::ReplayOptions options) {
  const platforms::Cluster& cluster = scenario.cluster;
  const double nics = static_cast<double>(platforms::job_nodes(cluster)) * *cluster.nics_per_node;
  options.background_per_nic = std::min(drain_rate / nics, *cluster.nic_bandwidth * drain_share_of_nic);
  return training_step_time(scenario, options);
}

}  // namespace

CheckpointCosts checkpoint_costs(const Scenario& scenario, Seconds step_time,
                                 const sim::ReplayOptions& options, Warnings& warnings) {
  const sim::Checkpoint checkpoint = scenario.checkpoint.value_or(defaults<sim::Checkpoint>());
  check_paths(checkpoint, scenario.cluster);
  warn_of_replaced_settings(checkpoint, warnings);
  CheckpointCosts costs;
  costs.size = checkpoint.size.value_or(state_size(scenario));
  const State state(scenario, costs.size);
  sim::Saving& saving = costs.saving;

  if (checkpoint.mode == sim::SaveMode::Sync) {
    saving.write = checkpoint.write_time.value_or(checkpoint.overhead + state.write());
    costs.stall = saving.write;
  } else {
    costs.stall = checkpoint.staging_overhead() + state.host_copy();
    saving.write = checkpoint.write_time.value_or(costs.stall + state.drain(drain_share_of_nic));
    costs.stall = std::min(costs.stall, saving.write);
  }
  saving.read = checkpoint.read_time.value_or(state.read());

  saving.cost = costs.stall;
  if (const Seconds drain = saving.write - costs.stall; drain > Seconds{}) {
    const Seconds beside_traffic = scenario.cluster.storage.shares_fabric
                                       ? step_while_draining(scenario, costs.size / drain, options)
                                       : step_time;
    costs.step_while_draining = std::max(step_time, beside_traffic) * checkpoint.drain_slowdown;
    saving.cost += drain * (1 - step_time / *costs.step_while_draining);
  }
  if (const auto& fast = checkpoint.fast) {
    const Seconds transfer = state.fast_transfer(fast->medium);
    saving.fast = {fast->interval, fast->write_time.value_or(checkpoint.staging_overhead() + transfer),
                   fast->read_time.value_or(transfer)};
  }
  if (scenario.checkpoint || scenario.failures) {
    costs.mode = checkpoint.mode;
  }
  return costs;
}

}  // namespace lockstep::analysis
