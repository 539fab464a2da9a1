// When the keys of a model, a plan, a job and a whole run have no effect.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/scenario/traits.hpp"
#include "analysis/scenario/unused_key_rules.hpp"

namespace lockstep::analysis {
namespace {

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

void add_serving_rules(const Scenario& scenario, UnusedKeys& unused) {
  unused.when(!scenario.inference,
              {"software.engine", "software.request_overhead", "software.sequence_overhead",
               "software.load_slowdown"},
              "it applies to inference");
  if (!scenario.inference) {
    return;
  }
  const workloads::Inference& inference = *scenario.inference;
  if (!inference.load) {
    unused.when(true,
                {"inference.scheduler.max_batch_tokens", "inference.scheduler.max_sequences",
                 "inference.scheduler.prefix_cache", "inference.scheduler.chunked_prefill",
                 "inference.scheduler.policy", "inference.router", "software.engine",
                 "software.request_overhead", "software.sequence_overhead", "software.load_slowdown"},
                "without inference.load, each replica serves one fixed batch");
    return;
  }
  const workloads::RequestLoad& load = *inference.load;
  unused.when(true, {"inference.batch"}, "under a load, inference.scheduler.max_sequences limits the batch");
  unused.when(true, {"inference.prefill_tokens"},
              "under a load, inference.scheduler.max_batch_tokens limits a pass");
  unused.when(load.trace.has_value(), {"inference.input_tokens", "inference.output_tokens"},
              "the trace gives the lengths");
  unused.when(scenario.plan.dp == 1 && !inference.prefill, {"inference.router"}, "there is only one replica");
  unused.when(is_recurrent(*scenario.model),
              {"inference.scheduler.prefix_cache", "inference.load.shared_prefix_tokens"},
              "the model has recurrent layers, whose state cannot be cut back to a prefix");
  unused.when(inference.scheduler.prefix_cache == false, {"inference.load.shared_prefix_tokens"},
              "inference.scheduler.prefix_cache is false");
  // Turning it off is how people say that their prompts share nothing.
  unused.when(inference.scheduler.prefix_cache == true && !load.trace && !load.shared_prefix_tokens,
              {"inference.scheduler.prefix_cache"},
              "without inference.load.shared_prefix_tokens, the prompts share nothing");
}

}  // namespace

void add_workload_rules(const Scenario& scenario, UnusedKeys& unused) {
  for (const auto add_rules : {add_job_rules, add_expert_rules, add_kernel_rules, add_whole_run_rules,
                               add_failure_rules, add_rate_rules, add_serving_rules}) {
    add_rules(scenario, unused);
  }
}

}  // namespace lockstep::analysis
