// Checks a training job against its model and its plan.
#include <fmt/core.h>

#include <algorithm>

#include "common/limits.hpp"
#include "common/text.hpp"
#include "workloads/plan/stages.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::workloads {
namespace {

void check_precisions(const Training& training, Problems& problems) {
  using enum Precision;
  if (training.precision == Int8 || training.precision == Int4) {
    problems.add("training.precision", fmt::format("{} is for inference; use fp32, fp16, bf16, fp8 or fp4",
                                                   name_of(training.precision)));
  }
  if (element_size(training.gradient_precision) < element_size(Bf16)) {
    problems.add("training.gradient_precision",
                 fmt::format("{} is too narrow to sum gradients in; use fp32, fp16 or bf16",
                             name_of(training.gradient_precision)));
  }
  for (const auto& [key, precision] :
       {std::pair{"training.attention_precision", training.attention_precision},
        {"training.dispatch_precision", training.dispatch_precision}}) {
    if (precision != Bf16 && precision != Fp8) {
      problems.add(key, fmt::format("{} is not offered here; use bf16 or fp8", name_of(precision)));
    }
  }
  if (training.attention_precision == Fp8 && training.attention == AttentionKernel::Unfused) {
    problems.add("training.attention_precision", "fp8 needs a fused kernel; set training.attention to flash");
  }
  if (element_size(training.moment_precision) < element_size(Fp8)) {
    problems.add("training.moment_precision", fmt::format("{} is too narrow; use fp32, fp16, bf16 or fp8",
                                                          name_of(training.moment_precision)));
  }
}

/// A trace is small, but its replay issues every pass through every layer.
void check_length(const Model& model, const Plan& plan, const Training& training, Problems& problems) {
  constexpr double operations_per_layer = 40;
  constexpr double most_passes = 1e6;
  const double most = std::min(limits::trace_operations / (operations_per_layer * (model.layers + 2)),
                               most_passes / plan.pp / plan.virtual_stages);
  if (micro_batches(plan, training) > most) {
    problems.add(
        "training.global_batch",
        fmt::format(
            "{} makes {} micro-batches for each pipeline, and at most {} can be replayed; lower it (it "
            "counts sequences, not tokens), or raise plan.micro_batch",
            with_commas(training.global_batch), with_commas(micro_batches(plan, training)),
            with_commas(static_cast<int>(most))));
  }
}

/// DualPipe needs a pass in flight on every chunk, in each direction, before its pairs begin.
void check_dualpipe_batch(const Plan& plan, const Training& training, Problems& problems) {
  const int count = micro_batches(plan, training);
  const bool both_ways = plan.schedule == Schedule::DualPipe;
  if ((both_ways || plan.schedule == Schedule::DualPipeV) &&
      (count < 2 * plan.pp || (both_ways && count % 2 != 0))) {
    problems.add(
        "training.global_batch",
        fmt::format("{} makes {} micro-batches for each pipeline, and {} needs {}at least {}, twice plan.pp; "
                    "raise it, or lower plan.micro_batch",
                    with_commas(training.global_batch), count, name_of(plan.schedule),
                    both_ways ? "an even number of " : "", 2 * plan.pp));
  }
}

void check_batch(const Training& training, const Model& model, const Plan& plan, Problems& problems,
                 Warnings& warnings) {
  const std::int64_t round = static_cast<std::int64_t>(*plan.dp) * plan.micro_batch;
  if (training.global_batch % round != 0) {
    problems.add(
        "training.global_batch",
        fmt::format(
            "{} is not a multiple of dp {} × plan.micro_batch {}; use {}, or change the plan",
            with_commas(training.global_batch), *plan.dp, plan.micro_batch,
            with_commas(static_cast<double>(training.global_batch - training.global_batch % round + round))));
  } else {
    check_length(model, plan, training, problems);
    check_dualpipe_batch(plan, training, problems);
  }
  if (training.seq_len % plan.cp != 0) {
    problems.add("training.seq_len", fmt::format("{} is not a multiple of plan.cp {}; change one of them",
                                                 with_commas(training.seq_len), plan.cp));
  } else if (const int padded = padded_seq_len(plan, training); padded != training.seq_len) {
    warnings.push_back(
        fmt::format("training.seq_len {} is padded to {}, so that tp {} and cp {} can share it evenly",
                    with_commas(training.seq_len), with_commas(padded), plan.tp, plan.cp));
  }
}

void check_expert_load(const Training& training, const Model& model, const Plan& plan, Problems& problems,
                       Warnings& warnings) {
  if (training.capacity_factor && model.experts == 0) {
    warnings.emplace_back("training.capacity_factor has no effect on a model without experts");
  }
  if (!training.expert_load && training.expert_imbalance == 0) {
    return;
  }
  const char* key = training.expert_load ? "training.expert_load" : "training.expert_imbalance";
  if (plan.ep == 1) {
    warnings.push_back(fmt::format("{} has no effect with plan.ep 1", key));
  } else if (training.capacity_factor) {
    warnings.push_back(
        fmt::format("{} has no effect: training.capacity_factor gives every expert the same work", key));
  }
  if (!training.expert_load) {
    return;
  }
  const std::vector<double>& loads = *training.expert_load;
  if (training.expert_imbalance > 0) {
    problems.add(key, "and training.expert_imbalance both set the experts' load; remove one");
  } else if (std::ssize(loads) != plan.ep) {
    problems.add(key, fmt::format("has {} entries; give one for each of the {} ranks of plan.ep",
                                  loads.size(), plan.ep));
  } else if (*std::max_element(loads.begin(), loads.end()) < Range::smallest) {
    problems.add(key, "routes no tokens; make at least one entry positive");
  }
}

/// Each replica group, and each site that trains apart, needs whole replicas with all experts among them.
void check_independent_parts(const Plan& plan, Problems& problems, Warnings& warnings) {
  const std::int64_t in_set = replicas_with_all_experts(plan);
  const char* with_experts = in_set > 1 ? " that each hold all experts" : "";
  const std::vector<Axis> order = parse_order(plan.order);
  const auto outer = std::ranges::find(order, Axis::Dp) + 1;
  const auto is_used = [&](Axis axis) {
    return (axis == Axis::Tp ? plan.tp : axis == Axis::Cp ? plan.cp : plan.pp) > 1;
  };
  if (plan.islands() > 1 && std::any_of(outer, order.end(), is_used)) {
    problems.add("plan.sync_every",
                 "each site must hold whole replicas, but dp is not last in plan.order; use tp-cp-pp-dp");
  } else if (*plan.dp % (in_set * plan.islands()) != 0 && plan.islands() > 1) {
    problems.add("plan.sync_every",
                 fmt::format("the plan's {} replicas do not make {} equal sites{}; lower its degrees",
                             *plan.dp, plan.islands(), with_experts));
  } else if (*plan.dp % fewest_replicas(plan) != 0 && plan.replica_groups > 1) {
    problems.add("failures.replica_groups",
                 fmt::format("the plan's {} replicas do not make {} equal groups{}. Use a divisor of {}",
                             *plan.dp, plan.replica_groups, with_experts, *plan.dp / in_set));
  } else if (const int shards = group_size(plan, Group::Shards);
             plan.zero > 0 && plan.shard_group > shards && plan.replica_groups * plan.islands() > 1) {
    warnings.push_back(fmt::format(
        "plan.shard_group is {}, but each {} must hold the whole state, so it is sharded over {} ranks",
        *plan.shard_group, plan.replica_groups > 1 ? "of failures.replica_groups" : "site", shards));
  }
}

void check_shard_group(const Plan& plan, Problems& problems) {
  const int holders = plan.cp * *plan.dp;
  if (plan.shard_group && holders % *plan.shard_group != 0) {
    problems.add("plan.shard_group",
                 fmt::format("{} does not divide the {} ranks of cp × dp; use a divisor, or leave it out",
                             *plan.shard_group, holders));
  }
}

bool has_module(const Model& model, Module module) {
  switch (module) {
    case Module::LatentExpansion:
      return model.latent_attention.has_value();
    case Module::Mlp:
      return count_layers(model, FeedForward::Dense) > 0;
    case Module::SharedExperts:
      return model.shared_ffn > 0;
    case Module::ExpertActivation:
    case Module::Experts:
      return model.experts > 0;
    default:
      return true;
  }
}

void check_recomputation(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  const std::vector<Module> modules = plan.recompute_modules.value_or(std::vector<Module>{});
  if (modules.size() > 1 && std::ranges::count(modules, Module::PerOp) > 0) {
    problems.add("plan.recompute_modules", "has per-op, which is a rule for the whole layer; list it alone");
  }
  for (const Module module : modules) {
    if (!has_module(model, module)) {
      warnings.push_back(
          fmt::format("plan.recompute_modules lists {}, which this model does not have", name_of(module)));
    }
  }
  const int longest = std::ranges::max(layers_of_each_chunk(model, plan)) + model.mtp_layers;
  for (const auto& [key, layers] : {std::pair{"plan.recompute_layers", plan.recompute_layers.value_or(0)},
                                    {"plan.offload_layers", plan.offload_layers}}) {
    if (layers > longest) {
      warnings.push_back(fmt::format("{} is {}, but no chunk has more than {} layers", key, layers, longest));
    }
  }
}

/// Where the simulated job is not quite what the scenario says, or not one that Megatron would run.
void warn_of_departures(const Training& training, const Model& model, const Plan& plan, Warnings& warnings) {
  if (model.quantization && *model.quantization != name_of(training.precision)) {
    warnings.push_back(
        fmt::format("model.quantization is not used: the model is saved as {}, but it is trained in {}",
                    quote(*model.quantization), name_of(training.precision)));
  }
  if (plan.expert_dispatch == ExpertDispatch::HybridEp && training.dispatch_precision == Precision::Fp8) {
    warnings.emplace_back(
        "Megatron refuses training.dispatch_precision fp8 with hybrid-ep, although that library has it");
  }
  if (plan.schedule == Schedule::ZeroBubble2p && plan.pp > 1 &&
      (model.tied_embeddings || model.mtp_layers > 0)) {
    warnings.emplace_back(
        "under zero-bubble-2p no stage waits for another, so the first and the last do not sum the gradients "
        "of "
        "the embeddings that both hold");
  }
  const bool has_pairs = plan.schedule == Schedule::OneForwardOneBackward ||
                         plan.schedule == Schedule::DualPipe || plan.schedule == Schedule::DualPipeV;
  if (plan.ep > 1 && plan.overlaps_experts() && (!has_pairs || micro_batches(plan, training) < 2)) {
    warnings.emplace_back(
        "plan.expert_overlap has no two passes to run together; it needs several micro-batches, and the "
        "schedule 1f1b, dualpipe or dualpipe-v");
  }
}

/// Settings that depart from their default where nothing reads them.
void warn_of_idle_settings(const Plan& plan, const Training& training, Warnings& warnings) {
  const auto idle = [&](bool applies, const char* key, const char* reason) {
    if (applies) {
      warnings.push_back(fmt::format("plan.{} has no effect {}", key, reason));
    }
  };
  idle(plan.tp_overlap && plan.tp == 1, "tp_overlap", "with plan.tp 1");
  idle(plan.tp_gradient_overlap && plan.tp == 1, "tp_gradient_overlap", "with plan.tp 1");
  const bool postpones_all = plan.schedule == Schedule::ZeroBubble ||
                             plan.schedule == Schedule::ZeroBubble2p ||
                             plan.schedule == Schedule::ZeroBubbleV;
  idle(plan.tp_gradient_overlap && postpones_all, "tp_gradient_overlap",
       "under zero-bubble, which postpones the weights' gradients");
  idle(plan.cp_exchange != CpExchange::Ring && plan.cp == 1, "cp_exchange", "with plan.cp 1");
  idle(plan.virtual_stages > 1 && plan.pp == 1, "virtual_stages", "on the bubble with plan.pp 1");
  idle(plan.schedule != Schedule::OneForwardOneBackward && plan.pp == 1, "schedule",
       "on the bubble with plan.pp 1");
  idle(!plan.pp_overlap && plan.pp == 1, "pp_overlap", "with plan.pp 1");
  idle(plan.sync_every > 1 && plan.sites == 1, "sync_every", "on a job in one site");
  idle(plan.sync_overlap && plan.islands() == 1, "sync_overlap", "unless several sites have plan.sync_every");
  idle(plan.sync_precision != Precision::Bf16 && plan.islands() == 1, "sync_precision",
       "unless several sites have plan.sync_every");
  idle(plan.shard_group && plan.zero == 0, "shard_group", "with plan.zero 0");
  idle(plan.bucket && !plan.dp_overlap && plan.zero < 2, "bucket", "without plan.dp_overlap");
  idle(plan.prefetch != 1 && (plan.zero < 3 || !plan.dp_overlap), "prefetch",
       "without plan.zero 3 and plan.dp_overlap");
  idle(!plan.reshard_after_forward && plan.zero < 3, "reshard_after_forward", "without plan.zero 3");
  idle(plan.free_activations && plan.recompute == Recompute::Full && !plan.recompute_layers,
       "free_activations", "on layers that are recomputed in full");
  idle(plan.recompute_modules && plan.recompute != Recompute::Selective, "recompute_modules",
       "unless plan.recompute is selective");
  idle(plan.recompute_layers && plan.recompute != Recompute::Full, "recompute_layers",
       "unless plan.recompute is full");
  if (plan.cp > 1 && plan.cp_exchange == CpExchange::Ring && training.attention == AttentionKernel::Unfused) {
    warnings.emplace_back(
        "ring attention needs a fused kernel, so plan.cp_exchange is simulated as all-gather");
  }
}

}  // namespace

void check(const Training& training, const Model& model, const Plan& plan, Problems& problems,
           Warnings& warnings) {
  check_precisions(training, problems);
  check_batch(training, model, plan, problems, warnings);
  check_expert_load(training, model, plan, problems, warnings);
  check_shard_group(plan, problems);
  check_independent_parts(plan, problems, warnings);
  check_recomputation(plan, model, problems, warnings);
  warn_of_departures(training, model, plan, warnings);
  warn_of_idle_settings(plan, training, warnings);
}

}  // namespace lockstep::workloads
