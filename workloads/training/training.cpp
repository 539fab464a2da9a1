#include "workloads/training/training.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::workloads {
namespace {

void check_precisions(const Training& training, Problems& problems) {
  using enum Precision;
  if (training.precision == Int8 || training.precision == Int4) {
    problems.add("training.precision", fmt::format("{} is for inference; use fp32, fp16, bf16 or fp8",
                                                   name_of(training.precision)));
  }
  if (element_size(training.gradient_precision) < element_size(Bf16)) {
    problems.add("training.gradient_precision",
                 fmt::format("{} is too narrow to sum gradients in; use fp32, fp16 or bf16",
                             name_of(training.gradient_precision)));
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

void check_batch(const Training& training, const Model& model, const Plan& plan, Problems& problems) {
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
  }
  if (training.seq_len % plan.cp != 0) {
    problems.add("training.seq_len", fmt::format("{} is not a multiple of plan.cp {}; change one of them",
                                                 with_commas(training.seq_len), plan.cp));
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

void check_shard_group(const Plan& plan, Problems& problems) {
  const int holders = plan.cp * *plan.dp;
  if (plan.shard_group && holders % *plan.shard_group != 0) {
    problems.add("plan.shard_group",
                 fmt::format("{} does not divide the {} ranks of cp × dp; use a divisor, or leave it out",
                             *plan.shard_group, holders));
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
  idle(plan.tp_gradient_overlap && plan.schedule == Schedule::ZeroBubble, "tp_gradient_overlap",
       "under zero-bubble, which postpones the weights' gradients");
  idle(plan.cp_exchange != CpExchange::Ring && plan.cp == 1, "cp_exchange", "with plan.cp 1");
  idle(plan.virtual_stages > 1 && plan.pp == 1, "virtual_stages", "on the bubble with plan.pp 1");
  idle(plan.schedule != Schedule::OneForwardOneBackward && plan.pp == 1, "schedule",
       "on the bubble with plan.pp 1");
  idle(!plan.pp_overlap && plan.pp == 1, "pp_overlap", "with plan.pp 1");
  idle(plan.shard_group && plan.zero == 0, "shard_group", "with plan.zero 0");
  idle(plan.bucket && !plan.dp_overlap && plan.zero < 2, "bucket", "without plan.dp_overlap");
  idle(plan.prefetch != 1 && (plan.zero < 3 || !plan.dp_overlap), "prefetch",
       "without plan.zero 3 and plan.dp_overlap");
  idle(!plan.reshard_after_forward && plan.zero < 3, "reshard_after_forward", "without plan.zero 3");
  idle(plan.free_activations && plan.recompute == Recompute::Full, "free_activations",
       "on layers that are recomputed in full");
  if (plan.cp > 1 && plan.cp_exchange == CpExchange::Ring && training.attention == AttentionKernel::Unfused) {
    warnings.emplace_back(
        "ring attention needs a fused kernel, so plan.cp_exchange is simulated as all-gather");
  }
}

}  // namespace

void describe(Keys& keys, Training& training) {
  keys.require("global_batch", training.global_batch,
               "The number of sequences in one step, across all GPUs (Megatron's `--global-batch-size`)",
               between(1, 1 << 30));
  keys.require("seq_len", training.seq_len,
               "The number of tokens in each sequence (Megatron's `--seq-length`)", between(1, 1 << 26));
  keys.optional("tokens", training.tokens,
                "The number of tokens to train on in the whole run (Megatron's `--train-samples` times the "
                "sequence length). Without this key, only one step is simulated",
                at_least(1));
  keys.add("precision", training.precision, Precision::Bf16,
           "The number format to compute in: fp32, fp16 or bf16 (Megatron's `--fp16` and `--bf16`). With "
           "fp8, the layers' matrix multiplies use FP8 and the rest uses bf16 (`--fp8-format`)");
  keys.add("gradient_precision", training.gradient_precision, Precision::Fp32,
           "The number format in which gradients are accumulated and reduced: fp32, fp16 or bf16 (Megatron's "
           "`--accumulate-allreduce-grads-in-fp32` and `--grad-reduce-in-bf16`)");
  keys.add("attention", training.attention, AttentionKernel::Flash,
           "How attention is computed. `flash` is one fused kernel. `unfused` is several kernels, which "
           "write the attention scores to memory (Megatron's `--attention-backend`)");
  keys.optional(
      "dropout", training.dropout,
      "Apply dropout to the residual connections, and to the scores of unfused attention (Megatron's "
      "`--hidden-dropout` and `--attention-dropout`). By default it is on only with unfused attention");
  keys.optional("fused_loss", training.fused_loss,
                "Use a fused cross-entropy loss, which passes over the logits four times instead of eight "
                "(Megatron's `--cross-entropy-loss-fusion`). By default it is on only with flash attention");
  keys.optional("capacity_factor", training.capacity_factor,
                "Pad or drop tokens so that each expert gets this multiple of an even share (Megatron's "
                "`--moe-expert-capacity-factor` with `--moe-pad-expert-input-to-capacity`). By default no "
                "token is padded or dropped",
                between(0.01, 1024));
  keys.add("expert_imbalance", training.expert_imbalance, 0.0,
           "How unevenly tokens are routed: the standard deviation of the number that an expert gets, as a "
           "fraction of the mean. The numbers are drawn at random from `seed`",
           between(0, 10));
  keys.optional("expert_load", training.expert_load,
                "The relative number of tokens that each rank of an expert-parallel group gets, such as [2, "
                "1, 1, 1]. Use it instead of `expert_imbalance`",
                at_least(0));
}

void check(const Training& training, const Model& model, const Plan& plan, Problems& problems,
           Warnings& warnings) {
  check_precisions(training, problems);
  check_batch(training, model, plan, problems);
  check_expert_load(training, model, plan, problems, warnings);
  check_shard_group(plan, problems);
  warn_of_idle_settings(plan, training, warnings);
}

int micro_batches(const Plan& plan, const Training& training) {
  return training.global_batch / *plan.dp / plan.micro_batch;
}

}  // namespace lockstep::workloads
