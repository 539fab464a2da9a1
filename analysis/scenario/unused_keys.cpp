// Each rule is one call of `unused.when`. tests/analysis/scenario/every_key.cpp finds the keys that lack a
// rule, and the rules that are untrue.
#include "analysis/scenario/unused_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "analysis/scenario/chosen_keys.hpp"
#include "analysis/scenario/traits.hpp"

namespace lockstep::analysis {

namespace {

class UnusedKeys {
 public:
  explicit UnusedKeys(ChosenKeys chosen) : chosen_(std::move(chosen)) {}

  /// If `applies`, warns of each chosen key that matches one of the patterns. A key keeps its first reason.
  void when(bool applies, std::initializer_list<std::string> patterns, const std::string& reason) {
    for (const std::string& pattern : patterns) {
      for (const std::string& key : applies ? chosen_.under(pattern) : std::vector<std::string>{}) {
        if (warned_.insert(key).second) {
          warnings_.push_back(fmt::format("{} has no effect: {}", key, reason));
        }
      }
    }
  }

  const Warnings& warnings() const { return warnings_; }

 private:
  ChosenKeys chosen_;
  std::set<std::string> warned_;
  Warnings warnings_;
};

void add_job_rules(const Scenario& scenario, UnusedKeys& unused) {
  const workloads::Plan& plan = scenario.plan;
  unused.when(!draws_at_random(scenario), {"seed"}, "nothing in this scenario is drawn at random");
  unused.when(plan.tp == 1, {"plan.sequence_parallel"}, "plan.tp is 1");
  unused.when(plan.tp == 1 && scenario.model->experts > 0, {"plan.split_experts"}, "plan.tp is 1");
  unused.when(plan.expert_tp.has_value(), {"plan.split_experts"}, "plan.expert_tp overrides it");
  unused.when(plan.pp * plan.virtual_stages == 1, {"plan.layers_per_stage"}, "there is only one stage");
  // Imported scenarios state the frameworks' own order, whether or not it matters yet.
  unused.when(plan.order != "tp-cp-dp-pp" &&
                  axes_in_use(plan, plan.order) == axes_in_use(plan, defaults<workloads::Plan>().order),
              {"plan.order"}, "with these parallel sizes, it numbers the ranks as the default order does");
  if (scenario.training) {
    unused.when(plan.tp == 1, {"plan.dtensor"}, "plan.tp is 1");
    unused.when(plan.cp * *plan.dp == 1 && workloads::expert_holders(plan) == 1,
                {"plan.zero", "plan.shard_group", "plan.dp_overlap", "plan.bucket"},
                "plan.dp and plan.cp are 1, so no two ranks hold the same weights");
    return;
  }
  unused.when(true, {"plan.sequence_parallel"}, "inference uses it exactly when experts are kept whole");
  unused.when(plan.tp == 1, {"plan.tp_overlap"}, "plan.tp is 1");
  unused.when(plan.pp == 1, {"plan.pp_overlap"}, "plan.pp is 1");
  unused.when(plan.pp == 1 && !plan.tp_overlap, {"software.overlap_slowdown"},
              "this inference job overlaps no communication with compute");
}

void add_expert_rules(const Scenario& scenario, UnusedKeys& unused) {
  using workloads::ExpertDispatch;
  const workloads::Plan& plan = scenario.plan;
  const workloads::Model& model = *scenario.model;
  unused.when(model.experts == 0,
              {"model.router_bias", "model.top_groups", "plan.expert_tp", "software.expert_overhead",
               "software.host_sync"},
              "the model has no experts");
  unused.when(model.experts == plan.ep, {"software.expert_overhead"}, "each GPU holds only one expert");
  unused.when(model.shared_ffn == 0, {"model.shared_gate"}, "model.shared_ffn is 0");
  unused.when(plan.ep == 1,
              {"plan.expert_dispatch", "plan.expert_overlap", "plan.dispatch_sms",
               "training.dispatch_precision", "training.balanced_routing"},
              "plan.ep is 1, so no token leaves its GPU");
  const bool forwards = plan.ep > 1 && (plan.expert_dispatch == ExpertDispatch::DeepEp ||
                                        plan.expert_dispatch == ExpertDispatch::HybridEp);
  unused.when(!forwards, {"plan.dispatch_sms", "model.expert_groups", "model.top_groups"},
              "it changes only what plan.expert_dispatch deepep and hybrid-ep send");
  unused.when(!model.top_groups, {"model.expert_groups"},
              "without model.top_groups, a token may reach every group");
  unused.when(scenario.software.ideal, {"plan.dispatch_sms"}, "ideal software sends at the links' full rate");
  if (const auto& training = scenario.training) {
    unused.when(training->capacity_factor.has_value(), {"training.balanced_routing", "software.host_sync"},
                "training.capacity_factor fixes the experts' sizes");
    unused.when(training->expert_load || training->expert_imbalance > 0, {"training.balanced_routing"},
                "the experts' load is given");
  }
}

void add_kernel_rules(const Scenario& scenario, UnusedKeys& unused) {
  const workloads::Model& model = *scenario.model;
  unused.when(!model.qk_norm, {"model.qk_norm_across_heads"}, "model.qk_norm is false");
  unused.when(model.outputs == 0, {"model.output_bias"}, "the model has no output layer");
  unused.when(count_layers(model, workloads::Mixer::Attention) == 0, {"model.global_attention"},
              "no layer attends to the whole sequence");
  if (!scenario.training) {
    unused.when(true,
                {"software.framework", "software.expandable_segments", "software.loss_buffers",
                 "software.expert_overhead", "software.host_sync", "software.block_scaling_efficiency"},
                "it applies to training");
    return;
  }
  const workloads::Training& training = *scenario.training;
  const std::string other_format = fmt::format("training.precision is {}", name_of(training.precision));
  unused.when(training.precision != Precision::Fp8, {"training.scaling", "software.block_scaling_efficiency"},
              other_format);
  unused.when(!is_narrow_float(training.precision), {"training.narrow_weights"}, other_format);
  unused.when(training.scaling == workloads::Scaling::Tensor, {"software.block_scaling_efficiency"},
              "training.scaling is tensor");
  unused.when(training.document_length >= training.seq_len, {"training.document_length"},
              "it is no shorter than training.seq_len");
  unused.when(training.attention == workloads::AttentionKernel::Unfused, {"cluster.gpu.exponential_rate"},
              "unfused attention's softmax is bound by memory");
  unused.when(scenario.software.ideal,
              {"training.cuda_graphs", "training.compiled", "cluster.gpu.exponential_rate"},
              "ideal software runs every kernel at the GPU's peak rate");
}

void add_whole_run_rules(const Scenario& scenario, UnusedKeys& unused) {
  if (!is_whole_run(scenario)) {
    unused.when(true,
                {"cluster.storage.bandwidth", "cluster.storage.node_bandwidth", "cluster.facility",
                 "cluster.gpu.power_watts"},
                "apart from the machine's price and power, it applies to a whole training run, which needs "
                "training.tokens");
    unused.when(true, {"trials", "cluster.storage", "cluster.gpu.idle_power_watts"},
                "it applies to a whole training run, which needs training.tokens");
    return;
  }
  const platforms::Cluster& cluster = scenario.cluster;
  const sim::Checkpoint checkpoint = scenario.checkpoint.value_or(defaults<sim::Checkpoint>());
  const bool sync = checkpoint.mode == sim::SaveMode::Sync;
  const bool times_given = checkpoint.write_time && checkpoint.read_time;
  const std::string replaced = "checkpoint.write_time and checkpoint.read_time replace the simulated storage";
  unused.when(times_given, {"cluster.storage.bandwidth", "cluster.storage.node_bandwidth"}, replaced);
  unused.when(times_given && sync, {"cluster.storage.shares_fabric"}, replaced);
  unused.when(checkpoint.read_time.has_value(), {"cluster.storage.read_bandwidth"},
              "checkpoint.read_time replaces the simulated reload");
  unused.when(checkpoint.write_time && cluster.storage.read_bandwidth, {"cluster.storage.bandwidth"},
              "checkpoint.write_time replaces the simulated save, and reloads use read_bandwidth");
  unused.when(
      sync && *cluster.nic_bandwidth * *cluster.nics_per_node >= cluster.storage.node_bandwidth,
      {"cluster.storage.shares_fabric"},
      "no step runs during a sync save, and a node's NICs are no slower than its link to the storage");
  unused.when(!has_fast_tier(scenario, sim::FastMedium::LocalDisk), {"cluster.storage.local_disk_bandwidth"},
              "there is no checkpoint.fast whose medium is local-disk");
  unused.when(checkpoint.fast && checkpoint.fast->write_time && checkpoint.fast->read_time,
              {"cluster.storage.local_disk_bandwidth"},
              "the write_time and read_time of checkpoint.fast replace the simulated disks");
  unused.when(!scenario.failures && !scenario.checkpoint, {"cluster.gpu.idle_power_watts"},
              "without failures or checkpoints, the GPUs are never idle");
  unused.when(!checkpoint.fast && scenario.plan.replica_groups == 1, {"failures.causes.*.wipes_fast_tier"},
              "there is no checkpoint.fast");
  unused.when(sync, {"checkpoint.drain_slowdown"}, "no step runs during a sync save");
  unused.when(!scenario.failures && !scenario.checkpoint, {"cluster.storage.price_per_gib_month"},
              "without failures or checkpoints, the run saves nothing");
}

void add_spare_rules(const Scenario& scenario, UnusedKeys& unused) {
  const sim::Failures& failures = *scenario.failures;
  const bool no_spares = !failures.limits_spares();
  const std::string replaced = "without failures.spares, a broken node is always replaced at once";
  unused.when(
      no_spares,
      {"failures.repair", "failures.repair_median", "failures.causes.*.repair", "failures.without_spares"},
      replaced);
  unused.when(no_spares && !failures.lemons && !has_fast_tier(scenario, sim::FastMedium::LocalDisk),
              {"failures.causes.*.needs_repair"}, replaced);
  unused.when(failures.replica_groups > 1, {"failures.without_spares"},
              "a replica group that lacks a node waits alone, and the others go on");
}

void add_failure_rules(const Scenario& scenario, UnusedKeys& unused) {
  if (!is_whole_run(scenario) || !scenario.failures) {
    return;
  }
  const sim::Failures& failures = *scenario.failures;
  unused.when(!failures.restarts_by_size(), {"failures.recovery"},
              "failures.restart gives the time to restart");
  unused.when(scenario.cluster.domain_gpus == scenario.cluster.gpus_per_node, {"failures.spares_per_domain"},
              "each scale-up domain is a single node, so use failures.spares");
  if (!can_fail(scenario)) {
    unused.when(true,
                {"failures.detect", "failures.repair", "failures.repair_median", "failures.without_spares",
                 "failures.evict_after", "failures.lemons"},
                "the job has only planned stops, and no failures");
    return;
  }
  const std::vector<sim::Cause> causes = failures.causes.value_or(std::vector<sim::Cause>{});
  const auto is_evictable = [](const sim::Cause& cause) {
    return cause.effect == sim::Effect::Slow && can_be_evicted(cause.per);
  };
  unused.when(!failures.trace && std::ranges::none_of(causes, is_evictable), {"failures.evict_after"},
              "none of failures.causes makes a GPU, NIC, node or domain slow");
  for (size_t index = 0; index < causes.size(); ++index) {
    unused.when(causes[index].effect == sim::Effect::Slow || causes[index].effect == sim::Effect::Stall,
                {fmt::format("failures.causes.{}.needs_repair", index)}, "this fault passes by itself");
  }
  add_spare_rules(scenario, unused);
}

void add_rate_rules(const Scenario& scenario, UnusedKeys& unused) {
  const platforms::PeakRates& rates = scenario.cluster.gpu.tflops;
  const Precision precision =
      scenario.training ? scenario.training->precision : scenario.inference->precision;
  const std::string other_format = fmt::format("the job's precision is {}", name_of(precision));
  unused.when(true, {"cluster.gpu.tflops.int8", "cluster.gpu.tflops.int4"},
              "only a replayed trace multiplies in integers");
  unused.when(precision != Precision::Fp32, {"cluster.gpu.tflops.fp32"}, other_format);
  const bool narrow_attention = scenario.training && scenario.training->attention_precision == Precision::Fp8;
  unused.when(precision != Precision::Fp8 && !narrow_attention, {"cluster.gpu.tflops.fp8"}, other_format);
  unused.when(!is_narrow_float(precision) && !narrow_attention, {"software.fp8_efficiency"}, other_format);
  unused.when(precision != Precision::Fp4, {"cluster.gpu.tflops.fp4", "software.fp4_efficiency"},
              other_format);
  // The higher of the 16-bit rates is the peak that MFU is a fraction of.
  unused.when(precision != Precision::Fp16 && rates.fp16 <= rates.bf16, {"cluster.gpu.tflops.fp16"},
              other_format);
  unused.when(precision == Precision::Fp16 && rates.bf16 <= rates.fp16, {"cluster.gpu.tflops.bf16"},
              other_format);
}

/// The GPU's usual node only supplies defaults for the cluster's own keys.
void add_override_rules(const Scenario& scenario, UnusedKeys& unused) {
  const platforms::Cluster& cluster = scenario.cluster;
  const platforms::UsualNode& node = cluster.gpu.node;
  const auto overridden = [&](bool applies, const std::string& gpu_key, const std::string& cluster_key) {
    unused.when(applies, {"cluster.gpu." + gpu_key}, "cluster." + cluster_key + " overrides it");
  };
  const int gpus = *cluster.gpus_per_node;
  const bool own_nics = *cluster.nics_per_node != (gpus * node.nics + node.gpus - 1) / node.gpus;
  // A mesh's bandwidth follows from the size of the usual node.
  const bool mesh = cluster.scale_up == topology::ScaleUp::Mesh;
  overridden(own_nics, "node.nics", "nics_per_node");
  overridden(node.gpus != gpus && own_nics && !mesh && node.domain_gpus == 0, "node.gpus", "gpus_per_node");
  overridden(node.nic_bandwidth != cluster.nic_bandwidth, "node.nic_bandwidth", "nic_bandwidth");
  overridden(node.scale_up != cluster.scale_up, "node.scale_up", "scale_up");
  overridden(node.scale_up_bandwidth != cluster.scale_up_bandwidth && !mesh, "node.scale_up_bandwidth",
             "scale_up_bandwidth");
  overridden(
      node.domain_gpus > node.gpus && std::max(1, node.domain_gpus / gpus) * gpus != cluster.domain_gpus,
      "node.domain_gpus", "domain_gpus");
  overridden(cluster.price_per_gpu_hour.has_value(), "price_per_gpu_hour", "price_per_gpu_hour");
}

void add_software_rules(const Scenario& scenario, UnusedKeys& unused) {
  const bool ideal = scenario.software.ideal;
  unused.when(ideal,
              {"cluster.fabric.technology", "cluster.fabric.base_latency", "cluster.fabric.switch_latency"},
              "ideal software has no latencies");
  unused.when(ideal,
              {"cluster.gpu.generation", "cluster.gpu.memory_bandwidth", "cluster.gpu.attainable",
               "cluster.gpu.cores"},
              "ideal software runs every kernel at the GPU's peak rate");
  unused.when(ideal, {"model.rotary", "training.fused_loss"},
              "under ideal software, only matrix work takes time");
  const std::string generation = name_of(scenario.cluster.gpu.generation);
  for (const std::string& other : all_names<platforms::Generation>()) {
    unused.when(other != generation && other != "other", {"software.*." + other},
                "cluster.gpu.generation is " + generation);
  }
  Json profile;
  write_keys(scenario.software, profile);
  for (const auto& number : profile.items()) {
    unused.when(generation != "other" && number.value().contains(generation),
                {"software." + number.key() + ".other"},
                "the profile has a number of its own for " + generation);
  }
}

void add_node_rules(const Scenario& scenario, UnusedKeys& unused) {
  using topology::ScaleUp;
  const platforms::Cluster& cluster = scenario.cluster;
  const bool one_gpu = cluster.gpus == 1;
  unused.when(one_gpu,
              {"cluster.scale_up", "cluster.scale_up_bandwidth", "cluster.gpu.node.scale_up",
               "cluster.gpu.node.scale_up_bandwidth", "cluster.gpu.in_switch_reduction",
               "software.scale_up_efficiency", "software.scale_up_factor", "software.latency_factor",
               "software.collective_overhead", "software.overlap_slowdown", "software.speed_spread"},
              "the job has only one GPU");
  unused.when(one_gpu && !is_whole_run(scenario), {"cluster.gpus_per_node", "cluster.gpu.node.gpus"},
              "the job has only one GPU");
  unused.when(one_gpu && scenario.degraded.jitter == 0,
              {"cluster.placement", "cluster.nodelist", "cluster.installed_gpus"},
              "the job has only one GPU");
  unused.when(platforms::installed_nodes(cluster) == 1, {"cluster.placement", "cluster.nodelist"},
              "the cluster has only one node");
  unused.when(platforms::job_nodes(cluster) == 1 && cluster.scale_up != ScaleUp::Torus,
              {"cluster.domain_gpus", "cluster.gpu.node.domain_gpus"}, "the job has only one node");
  unused.when(cluster.scale_up != ScaleUp::Switch, {"cluster.gpu.in_switch_reduction"},
              "cluster.scale_up is not a switch");

  const bool copies_to_host = is_whole_run(scenario) || (scenario.inference && scenario.inference->offload) ||
                              scenario.plan.offload_optimizer || scenario.plan.offload_layers > 0;
  const bool over_pcie =
      !one_gpu && (cluster.scale_up == ScaleUp::Pcie || cluster.scale_up == ScaleUp::Pairs);
  unused.when(!copies_to_host && !over_pcie && stays_in_one_domain(cluster), {"cluster.gpu.host_link"},
              "it limits no checkpoint, offloaded weight or message of this job");
}

constexpr const char* no_traffic = "the job stays inside one node or scale-up domain";

void add_routing_rules(const Scenario& scenario, bool only_leaves, UnusedKeys& unused) {
  const platforms::Cluster& cluster = scenario.cluster;
  const topology::FabricSpec& fabric = cluster.fabric;
  const bool inside = stays_in_one_domain(cluster);
  unused.when(inside, {"cluster.pxn", "cluster.fabric.flow_control", "cluster.fabric.spreading_efficiency"},
              no_traffic);
  unused.when(inside && !is_whole_run(scenario), {"cluster.fabric.planes"}, no_traffic);
  unused.when(cluster.nics_per_node == 1 || cluster.gpus_per_node == 1, {"cluster.pxn"},
              "a node has only one rail");
  unused.when(cluster.scale_up == topology::ScaleUp::Pcie || cluster.scale_up == topology::ScaleUp::Torus,
              {"cluster.pxn"}, "it needs NVLink between the GPUs of a node");
  unused.when(fabric.kind == topology::FabricKind::RailOnly, {"cluster.pxn"},
              "on a rail-only fabric, traffic must cross to the receiver's rail in any case");
  unused.when(fabric.routing == topology::Routing::Ecmp, {"cluster.fabric.spreading_efficiency"},
              "ECMP keeps each flow on one cable");
  unused.when(only_leaves, {"cluster.fabric.spreading_efficiency"}, "the fabric has no spines");
  unused.when(inside && cluster.segment_gpus == cluster.domain_gpus, {"cluster.segment_gpus"},
              "the whole job fits in one segment");
}

void add_fabric_rules(const Scenario& scenario, UnusedKeys& unused) {
  const platforms::Cluster& cluster = scenario.cluster;
  const topology::FabricSpec& fabric = cluster.fabric;
  const bool inside = stays_in_one_domain(cluster);
  unused.when(inside,
              {"cluster.fabric.routing", "cluster.fabric.technology", "cluster.fabric.base_latency",
               "cluster.fabric.switch_latency", "cluster.fabric.sharp", "software.network_efficiency",
               "software.network_factor", "degraded.slow_nics"},
              no_traffic);
  unused.when(
      inside && !may_degrade_scale_up(scenario.degraded),
      {"degraded.slow_links", "degraded.slow_switches", "degraded.dead_links", "degraded.dead_switches"},
      no_traffic);
  const bool saves_through_nics =
      is_whole_run(scenario) &&
      (cluster.storage.shares_fabric || has_fast_tier(scenario, sim::FastMedium::PeerMemory));
  const bool counts_switches =
      is_whole_run(scenario) && scenario.failures && scenario.failures->causes &&
      std::ranges::count(*scenario.failures->causes, sim::Component::Switch, &sim::Cause::per) > 0;
  unused.when(inside && !saves_through_nics && !counts_switches,
              {"cluster.nics_per_node", "cluster.nic_bandwidth", "cluster.gpu.node.nics",
               "cluster.gpu.node.nic_bandwidth"},
              no_traffic);
  // A file also names the nodes, and says how many there are.
  const bool unneeded = inside && !counts_switches && fabric.kind != topology::FabricKind::File;
  unused.when(unneeded,
              {"cluster.fabric.kind", "cluster.fabric.switch_ports", "cluster.fabric.spine_ports",
               "cluster.fabric.nodes_per_leaf", "cluster.fabric.nodes_per_pod"},
              no_traffic);
  unused.when(unneeded && has_placement(cluster, platforms::Placement::Packed), {"cluster.installed_gpus"},
              no_traffic);

  const bool only_leaves = has_only_leaves(cluster);
  unused.when(only_leaves, {"cluster.fabric.spine_ports", "cluster.fabric.routing"},
              "the fabric has no spines");
  unused.when(only_leaves && fabric.kind == topology::FabricKind::Dragonfly, {"cluster.fabric.kind"},
              "a dragonfly of this size is a single switch");
  unused.when(fabric.base_latency && fabric.switch_latency, {"cluster.fabric.technology"},
              "base_latency and switch_latency replace its latencies");
  add_routing_rules(scenario, only_leaves, unused);
}

}  // namespace

Warnings unused_key_warnings(const Scenario& scenario, const ScenarioSource& expanded) {
  UnusedKeys unused(ChosenKeys(scenario, expanded));
  if (!scenario.collective) {
    for (const auto add_rules : {add_job_rules, add_expert_rules, add_kernel_rules, add_whole_run_rules,
                                 add_failure_rules, add_rate_rules}) {
      add_rules(scenario, unused);
    }
  }
  for (const auto add_rules : {add_override_rules, add_software_rules, add_node_rules, add_fabric_rules}) {
    add_rules(scenario, unused);
  }
  return unused.warnings();
}

}  // namespace lockstep::analysis
