#include "analysis/exports/framework_rules.hpp"

#include <algorithm>

#include "analysis/scenario/traits.hpp"

namespace lockstep::analysis {

namespace {

using workloads::ExpertDispatch;
using workloads::Module;
using workloads::Recompute;
using workloads::Schedule;

class Rules {
 public:
  Rules(const workloads::Model& model, const workloads::Plan& plan, const workloads::Training& training)
      : model_(model), plan_(plan), training_(training) {}

  void of_megatron() {
    const bool interleaves = plan_.virtual_stages > 1;
    const bool has_stages_last = is_ordered_as(plan_, "tp-cp-dp-pp");
    refuse(!has_stages_last && !is_ordered_as(plan_, "tp-cp-pp-dp"), "plan.order",
           "Megatron has only tp-cp-dp-pp and tp-cp-pp-dp");
    refuse(!has_stages_last && model_.experts > 0 && plan_.ep * plan_.expert_slices() != plan_.tp * plan_.cp,
           "plan.order",
           "with experts and a pipeline, Megatron needs the stages last; set it to tp-cp-dp-pp");
    refuse(plan_.pp > 1 && plan_.schedule != Schedule::OneForwardOneBackward, "plan.schedule",
           "Megatron has only 1f1b");
    refuse(interleaves && plan_.pp < (plan_.pp_overlap ? 2 : 3), "plan.virtual_stages",
           "Megatron interleaves over at least 2 stages, or 3 without plan.pp_overlap; set it to 1");
    refuse(interleaves && micro_batches(plan_, training_) % plan_.pp != 0, "plan.virtual_stages",
           "Megatron interleaves only if plan.pp divides the number of micro-batches; change the batch, or "
           "set it to 1");
    refuse(plan_.zero > 1 && plan_.pp > 1 && has_replicas(), "plan.zero",
           "with a pipeline, Megatron shards only the optimizer's state; set it to 1");
    refuse(plan_.tp > 1 && plan_.tp_overlap && !plan_.sequence_parallel, "plan.tp_overlap",
           "Megatron needs plan.sequence_parallel for it");
    refuse(plan_.uses_dtensor(), "plan.dtensor",
           "Megatron has layers of its own; set software to megatron-core");
    refuse(plan_.free_activations, "plan.free_activations",
           "Megatron has no such setting; list layernorm and moe_act in plan.recompute_modules");
    refuse(recomputes(Module::PerOp), "plan.recompute_modules",
           "per-op is torchtitan's rule; list Megatron's modules");
    refuse(plan_.offload_layers > 0 &&
               (plan_.pp > 1 || plan_.recompute != Recompute::None || plan_.offload_layers >= model_.layers),
           "plan.offload_layers",
           "Megatron offloads only some layers, and only without a pipeline or recomputation");
    refuse(plan_.offload_optimizer && plan_.zero == 0, "plan.offload_optimizer",
           "Megatron needs plan.zero 1 or more for it");
    refuse(training_.cuda_graphs && plan_.recompute == Recompute::Full, "training.cuda_graphs",
           "Megatron refuses them with plan.recompute full");
    refuse(plan_.cp > 1 && plan_.cp_exchange == workloads::CpExchange::AllToAll &&
               *model_.kv_heads % (plan_.tp * plan_.cp) != 0,
           "plan.cp_exchange", "all-to-all needs tp × cp to divide the key/value heads; use ring");
    refuse(training_.cuda_graphs && plan_.offload_layers > 0, "training.cuda_graphs",
           "Megatron refuses them with plan.offload_layers");
    refuse(recomputes(Module::LatentExpansion) && !model_.latent_attention, "plan.recompute_modules",
           "Megatron refuses mla_up_proj without latent attention");
    refuse(recomputes(Module::ExpertActivation) && model_.experts == 0, "plan.recompute_modules",
           "Megatron refuses moe_act without experts");
    refuse(model_.linear_attention && model_.linear_attention->key_heads % (plan_.tp * plan_.cp) != 0,
           "plan.cp", "Megatron needs tp × cp to divide the key heads of linear attention");
    refuse(model_.mtp_layers > 0 && !model_.rotary, "model.mtp_layers",
           "Megatron needs rotary positions for them");
    refuse(!divides_sequence(), "training.seq_len",
           "Megatron needs a multiple of tp and of twice cp; change it");
    if (model_.experts > 0) {
      of_megatrons_experts();
    }
  }

  void of_torchtitan() {
    refuse(!is_ordered_as(plan_, "tp-cp-dp-pp"), "plan.order",
           "torchtitan has only tp-cp-dp-pp; set it to that");
    refuse(has_replicas() && (plan_.zero == 1 || plan_.zero == 2), "plan.zero",
           "torchtitan shards everything or nothing; set it to 3, perhaps with plan.reshard_after_forward "
           "false");
    refuse(has_replicas() && plan_.zero == 0 && plan_.tp * plan_.cp * plan_.pp * plan_.ep > 1, "plan.zero",
           "torchtitan replicates without sharding only if there is no other parallelism; set it to 3");
    refuse(plan_.shard_group && *plan_.shard_group % plan_.cp != 0, "plan.shard_group",
           "torchtitan needs a multiple of plan.cp");
    refuse(*model_.kv_heads % plan_.tp != 0, "plan.tp", "torchtitan needs it to divide the key/value heads");
    refuse(plan_.tp > 1 && !plan_.sequence_parallel, "plan.sequence_parallel",
           "torchtitan always uses it; set it to true");
    refuse(plan_.tp > 1 && plan_.tp_overlap && !training_.compiled, "plan.tp_overlap",
           "torchtitan needs training.compiled for it");
    refuse(plan_.cp > 1 && plan_.cp_exchange == workloads::CpExchange::AllToAll, "plan.cp_exchange",
           "torchtitan has only ring and all-gather");
    refuse(plan_.tp * plan_.cp > 1 && training_.seq_len % (2 * plan_.tp * plan_.cp) != 0, "training.seq_len",
           "torchtitan needs a multiple of 2 × tp × cp; change it");
    refuse(plan_.shard_group && *plan_.shard_group * plan_.tp % (plan_.ep * plan_.expert_slices()) != 0,
           "plan.shard_group", "torchtitan spreads experts inside it; make it larger, or plan.ep smaller");
    refuse(plan_.ep > 1 && plan_.expert_dispatch == ExpertDispatch::DeepEp && plan_.expert_slices() > 1,
           "plan.expert_tp", "torchtitan does not split experts under deepep; set it to 1");
    refuse(plan_.free_activations, "plan.free_activations",
           "torchtitan has no such setting; use plan.recompute");
    refuse(plan_.offload_layers > 0, "plan.offload_layers", "torchtitan does not offload activations");
    refuse(training_.precision == Precision::Fp16 || training_.precision == Precision::Fp4,
           "training.precision", "torchtitan has only fp32, bf16 and fp8");
    refuse(plan_.ep > 1 && plan_.expert_dispatch != ExpertDispatch::AllToAll &&
               plan_.expert_dispatch != ExpertDispatch::DeepEp,
           "plan.expert_dispatch", "torchtitan has only all-to-all and deepep");
    refuse(model_.experts > 0 && plan_.expert_slices() != plan_.tp &&
               (plan_.expert_slices() > 1 || plan_.ep == 1),
           "plan.expert_tp", "torchtitan splits an expert over all of plan.tp, or under plan.ep not at all");
    refuse(plan_.ep > 1 && plan_.overlaps_experts() && plan_.schedule != Schedule::DualPipeV,
           "plan.expert_overlap", "torchtitan has it only under dualpipe-v");
    if (plan_.pp > 1) {
      refuse(plan_.schedule == Schedule::DualPipe || plan_.schedule == Schedule::ZeroBubble2p ||
                 (plan_.schedule == Schedule::ZeroBubble && plan_.virtual_stages == 1),
             "plan.schedule",
             "PyTorch has gpipe, 1f1b, zero-bubble-v, dualpipe-v, and zero-bubble with virtual stages");
      refuse(plan_.virtual_stages == 1 && micro_batches(plan_, training_) < plan_.pp, "plan.pp",
             "PyTorch needs at least as many micro-batches as stages");
      refuse(model_.tied_embeddings, "plan.pp",
             "torchtitan does not tie embeddings across stages; set it to 1");
    }
    refuse(plan_.pp == 1 && plan_.virtual_stages > 1, "plan.virtual_stages",
           "there is no pipeline; set it to 1");
  }

  void of_deepspeed() {
    refuse(plan_.zero > 1 && plan_.pp > 1 && has_replicas(), "plan.zero",
           "DeepSpeed's pipeline refuses ZeRO-2 and ZeRO-3; set it to 1");
    refuse(plan_.pp > 1 && (plan_.schedule != Schedule::OneForwardOneBackward || plan_.virtual_stages > 1),
           "plan.schedule", "DeepSpeed has only 1f1b, without virtual stages");
  }

  std::vector<Refusal> refusals;

 private:
  void refuse(bool applies, const char* key, const char* reason) {
    if (applies) {
      refusals.push_back({key, reason});
    }
  }

  bool has_replicas() const { return *plan_.dp * plan_.cp > 1; }

  bool recomputes(Module module) const {
    return plan_.recompute == Recompute::Selective && plan_.recompute_modules &&
           std::ranges::count(*plan_.recompute_modules, module) > 0;
  }

  bool divides_sequence() const {
    return training_.seq_len % (plan_.cp > 1 ? 2 * plan_.cp : 1) == 0 &&
           training_.seq_len / plan_.cp % (plan_.sequence_parallel ? plan_.tp : 1) == 0;
  }

  void of_megatrons_experts() {
    const bool overlaps = plan_.ep > 1 && plan_.overlaps_experts();
    refuse(plan_.tp > 1 && !plan_.sequence_parallel, "plan.sequence_parallel",
           "Megatron needs it for experts under plan.tp; set it to true");
    refuse(plan_.ep > 1 && training_.precision == Precision::Fp16, "training.precision",
           "Megatron refuses fp16 under plan.ep; use bf16");
    refuse(plan_.ep > 1 && plan_.expert_dispatch == ExpertDispatch::DeepEp && training_.capacity_factor,
           "training.capacity_factor", "Megatron does not pad experts under deepep");
    refuse(model_.biases == workloads::Biases::All && plan_.expert_slices() > 1, "plan.expert_tp",
           "Megatron does not split experts that have biases; set it to 1");
    refuse(overlaps && training_.precision == Precision::Fp32, "plan.expert_overlap",
           "Megatron refuses it in fp32");
    refuse(plan_.ep > 1 && plan_.expert_dispatch == ExpertDispatch::HybridEp &&
               training_.dispatch_precision == Precision::Fp8,
           "plan.expert_dispatch", "Megatron does not dispatch in fp8 through hybrid-ep; use deepep");
    refuse(overlaps && plan_.pp > 1 && plan_.virtual_stages == 1, "plan.expert_overlap",
           "with a pipeline, Megatron needs plan.virtual_stages for it");
    refuse(overlaps &&
               (plan_.expert_dispatch == ExpertDispatch::AllGather || plan_.recompute == Recompute::Full ||
                recomputes(Module::Experts) || model_.mtp_layers > 1),
           "plan.expert_overlap",
           "Megatron refuses it with the all-gather dispatcher, with recomputed experts or layers, and with "
           "several mtp_layers");
  }

  const workloads::Model& model_;
  const workloads::Plan& plan_;
  const workloads::Training& training_;
};

}  // namespace

bool is_ordered_as(const workloads::Plan& plan, const std::string& order) {
  return plan.order == order || axes_in_use(plan, plan.order) == axes_in_use(plan, order);
}

std::vector<Refusal> refusals_of(platforms::Framework framework, const workloads::Model& model,
                                 const workloads::Plan& plan, const workloads::Training& training) {
  Rules rules(model, plan, training);
  switch (framework) {
    case platforms::Framework::Megatron:
      rules.of_megatron();
      break;
    case platforms::Framework::Pytorch:
      rules.of_torchtitan();
      break;
    case platforms::Framework::Deepspeed:
      rules.of_deepspeed();
  }
  return rules.refusals;
}

std::vector<Refusal> refusals_of(const Scenario& scenario) {
  return scenario.software.ideal
             ? std::vector<Refusal>{}
             : refusals_of(scenario.software.framework, *scenario.model, scenario.plan, *scenario.training);
}

Warnings warnings_with_refusals(const Scenario& scenario, Warnings warnings) {
  for (const Refusal& refusal : refusals_of(scenario)) {
    warnings.push_back("the framework cannot launch this plan, nor any other with the keys that are fixed. " +
                       refusal.key + ": " + refusal.reason);
  }
  return warnings;
}

}  // namespace lockstep::analysis
