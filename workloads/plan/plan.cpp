#include "workloads/plan/plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "common/limits.hpp"
#include "common/text.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {
namespace {

constexpr Range degree_range = between(1, limits::gpus);
constexpr Range layer_count = between(0, 1 << 20);

void describe_degrees(Keys& keys, Plan& plan) {
  keys.add("tp", plan.tp, 1,
           "The tensor-parallel size: how many GPUs split each weight matrix (Megatron's "
           "`--tensor-model-parallel-size`)",
           degree_range);
  keys.add(
      "cp", plan.cp, 1,
      "The context-parallel size: how many GPUs split each sequence (Megatron's `--context-parallel-size`)",
      degree_range);
  keys.add("pp", plan.pp, 1, "The number of pipeline stages (Megatron's `--pipeline-model-parallel-size`)",
           degree_range);
  keys.add("ep", plan.ep, 1,
           "The expert-parallel size: how many GPUs split the experts of a layer. They are taken from the cp "
           "× dp ranks, so this needs no more GPUs (Megatron's `--expert-model-parallel-size`)",
           degree_range);
  keys.optional("dp", plan.dp,
                "The data-parallel size: how many replicas of the model there are. The default is "
                "`cluster.gpus` / (tp × cp × pp)",
                degree_range);
  keys.add("order", plan.order, "tp-cp-pp-dp",
           "The order in which ranks are numbered. The first dimension gets neighbouring GPUs. Megatron uses "
           "`tp-cp-dp-pp`, or `tp-cp-pp-dp` with `--use-tp-pp-dp-mapping`");
  keys.add("micro_batch", plan.micro_batch, 1,
           "The number of sequences in each micro-batch (Megatron's `--micro-batch-size`)",
           between(1, 1 << 20));
}

void describe_layer_parallelism(Keys& keys, Plan& plan) {
  keys.add("sequence_parallel", plan.sequence_parallel, true,
           "Also split the tokens of normalisations and residual connections among the tensor-parallel ranks "
           "(Megatron's `--sequence-parallel`)");
  keys.add("tp_overlap", plan.tp_overlap, false,
           "Overlap tensor-parallel communication with the matrix multiplies next to it (Megatron's "
           "`--tp-comm-overlap`)");
  keys.optional(
      "tp_gradient_overlap", plan.tp_gradient_overlap,
      "In the backward pass, overlap the tensor-parallel reduction of the input's gradient with computing "
      "the weight's gradient, as Megatron has since 2022. The default is the value of `tp_overlap`");
  keys.add("cp_exchange", plan.cp_exchange, CpExchange::Ring,
           "How context-parallel ranks communicate. `ring` passes keys and values round a ring while "
           "attention runs, `all-gather` collects them before it, and `all-to-all` gives each rank all the "
           "tokens of some heads (Megatron's `--cp-comm-type`)");
  keys.add("split_experts", plan.split_experts, true,
           "Split each expert among the tensor-parallel ranks. If false, experts stay whole, and `ep` may "
           "use the tensor-parallel ranks too (Megatron's `--expert-tensor-parallel-size 1`)");
}

void describe_pipeline(Keys& keys, Plan& plan) {
  keys.add("schedule", plan.schedule, Schedule::OneForwardOneBackward,
           "The pipeline schedule: the order in which each stage runs its forward and backward passes");
  keys.add("virtual_stages", plan.virtual_stages, 1,
           "The number of chunks of layers on each pipeline stage. More than 1 gives an interleaved schedule "
           "(Megatron's `--num-virtual-stages-per-pipeline-rank`)",
           degree_range);
  keys.optional("layers_per_stage", plan.layers_per_stage,
                "The number of layers in each of the pp × virtual_stages chunks, from the start of the model "
                "to its end (Megatron's `--pipeline-model-parallel-layout`). By default the layers are "
                "divided as evenly as possible",
                layer_count);
  keys.add("pp_overlap", plan.pp_overlap, true,
           "Let a pipeline stage go on computing while it sends its output to the next (the opposite of "
           "Megatron's `--no-overlap-p2p-communication`)");
}

void describe_sharding(Keys& keys, Plan& plan) {
  keys.add("zero", plan.zero, 1,
           "The ZeRO stage, which says what the data-parallel ranks shard. 0 shards nothing, 1 the optimizer "
           "state (Megatron's `--use-distributed-optimizer`), 2 also the gradients, and 3 also the weights, "
           "as FSDP does",
           between(0, 3));
  keys.optional("shard_group", plan.shard_group,
                "For hybrid sharding, the number of ranks that shard one copy of the state. Each such group "
                "holds its own copy (Megatron's `--num-distributed-optimizer-instances` counts the groups). "
                "The default is all cp × dp ranks",
                degree_range);
  keys.add("dp_overlap", plan.dp_overlap, true,
           "Overlap data-parallel communication with compute (Megatron's `--overlap-grad-reduce` and "
           "`--overlap-param-gather`)");
  keys.optional(
      "bucket", plan.bucket,
      "Reduce the gradients of several layers in one collective, once they reach this size (Megatron's "
      "`--ddp-bucket-size`, which counts parameters). The default is Megatron's: 40 million parameters, or a "
      "million for each data-parallel rank if that is more. With `zero` 2 or 3 it is one layer",
      at_least(1));
  keys.add("prefetch", plan.prefetch, 1, "With `zero` 3, how many layers ahead to start gathering weights",
           layer_count);
  keys.add("reshard_after_forward", plan.reshard_after_forward, true,
           "With `zero` 3, free the gathered weights after the forward pass and gather them again for the "
           "backward pass (the opposite of Megatron's `--torch-fsdp2-no-reshard-after-forward`)");
}

/// "1, 2, 4 or 8"
std::string divisors_of(int number) {
  constexpr size_t most_shown = 12;
  std::vector<std::string> divisors;
  for (int divisor = 1; divisor < number && divisors.size() < most_shown; ++divisor) {
    if (number % divisor == 0) {
      divisors.push_back(std::to_string(divisor));
    }
  }
  return divisors.empty() ? "1" : fmt::format("{} or {}", join(divisors), number);
}

/// Whether dp could be set.
bool resolve_dp(Plan& plan, int gpus, Problems& problems) {
  const double replica = static_cast<double>(plan.tp) * plan.cp * plan.pp;
  const std::string degrees = fmt::format("tp {} × cp {} × pp {}", plan.tp, plan.cp, plan.pp);
  const bool divides = replica <= gpus && gpus % static_cast<int>(replica) == 0;
  const int dp = divides ? gpus / static_cast<int>(replica) : 1;
  if (plan.dp && replica * *plan.dp != gpus) {
    const std::string fix = divides ? fmt::format("set plan.dp to {}, or leave it out", dp)
                                    : "change the degrees or cluster.gpus";
    problems.add("plan.dp", fmt::format("{} × dp {} is {} GPUs, but cluster.gpus is {}; {}", degrees,
                                        *plan.dp, with_commas(replica * *plan.dp), with_commas(gpus), fix));
  } else if (!divides) {
    problems.add("plan",
                 fmt::format("{} is {} GPUs, which does not divide cluster.gpus {}; change plan.tp, plan.cp, "
                             "plan.pp or cluster.gpus",
                             degrees, with_commas(replica), with_commas(gpus)));
  }
  plan.dp = dp;
  return divides;
}

void check_tp(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  const int kv_heads = *model.kv_heads;
  if (model.heads % plan.tp != 0) {
    problems.add("plan.tp", fmt::format("{} does not divide the model's {} heads; use {}", plan.tp,
                                        model.heads, divisors_of(model.heads)));
    return;
  }
  if (kv_heads % plan.tp != 0 && plan.tp % kv_heads != 0) {
    problems.add(
        "plan.tp",
        fmt::format("{} neither divides the model's {} key/value heads nor is a multiple of them; use {}",
                    plan.tp, kv_heads, divisors_of(kv_heads)));
  } else if (plan.tp > kv_heads) {
    warnings.push_back(
        fmt::format("plan.tp {} is more than the model's {} key/value heads, so each is computed on {} GPUs",
                    plan.tp, kv_heads, plan.tp / kv_heads));
  }

  const bool whole_ffn = model.experts > 0 && !plan.split_experts;
  for (const int width : {whole_ffn ? 0 : *model.ffn, model.shared_ffn, model.dense_ffn.value_or(0)}) {
    if (width % plan.tp != 0) {
      problems.add("plan.tp", fmt::format("{} does not divide the MLP's width {}; use {}", plan.tp, width,
                                          divisors_of(std::gcd(width, model.heads))));
    }
  }
  if (model.vocab % plan.tp != 0) {
    warnings.push_back(fmt::format("model.vocab {} is padded to {}, a multiple of plan.tp {}",
                                   with_commas(model.vocab),
                                   with_commas(model.vocab + plan.tp - model.vocab % plan.tp), plan.tp));
  }
}

void check_cp(const Plan& plan, const Model& model, Problems& problems) {
  const int own_heads = model.heads / plan.tp;
  if (plan.cp_exchange == CpExchange::AllToAll && own_heads % plan.cp != 0) {
    problems.add("plan.cp",
                 fmt::format("{} does not divide the {} heads of a tensor-parallel rank, as the all-to-all "
                             "exchange needs; use {}, or another plan.cp_exchange",
                             plan.cp, own_heads, divisors_of(own_heads)));
  }
}

void check_ep(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  if (model.experts == 0) {
    if (plan.ep > 1) {
      problems.add("plan.ep", fmt::format("{} needs a model with experts; set it to 1", plan.ep));
    }
    if (!plan.split_experts) {
      warnings.emplace_back("plan.split_experts has no effect on a model without experts");
    }
    return;
  }
  const int holders = expert_holders(plan);
  const std::string choices = divisors_of(std::gcd(model.experts, holders));
  if (model.experts % plan.ep != 0) {
    problems.add("plan.ep", fmt::format("{} does not divide the model's {} experts; use {}", plan.ep,
                                        model.experts, choices));
  } else if (holders % plan.ep != 0) {
    problems.add("plan.ep",
                 fmt::format("{} does not divide the {} ranks of {}cp × dp, which it reuses; use {}", plan.ep,
                             holders, plan.split_experts ? "" : "tp × ", choices));
  }
  if (!plan.split_experts && plan.tp > 1 && !plan.sequence_parallel) {
    problems.add("plan.split_experts",
                 "false needs plan.sequence_parallel, so that each tp rank routes tokens of its own; "
                 "set one of them to true");
  }
}

void check_listed_layers(const Plan& plan, const Model& model, Problems& problems) {
  const std::vector<int>& listed = *plan.layers_per_stage;
  const double sum = std::accumulate(listed.begin(), listed.end(), 0.0);
  if (std::ssize(listed) != static_cast<std::int64_t>(plan.pp) * plan.virtual_stages) {
    problems.add("plan.layers_per_stage",
                 fmt::format("has {} entries; give one for each of pp {} × virtual_stages {}", listed.size(),
                             plan.pp, plan.virtual_stages));
  } else if (sum != model.layers) {
    problems.add("plan.layers_per_stage", fmt::format("places {} layers; make it add up to the model's {}",
                                                      with_commas(sum), model.layers));
  }
}

void check_stages(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  // The embedding and the head can each fill a chunk alone.
  const int most_chunks = model.layers + 2;
  const double chunks = static_cast<double>(plan.pp) * plan.virtual_stages;
  if (chunks > most_chunks) {
    problems.add(
        plan.pp > most_chunks ? "plan.pp" : "plan.virtual_stages",
        fmt::format(
            "pp {} × virtual_stages {} is {} chunks, but {} layers, the embedding and the head fill at "
            "most {}; lower one of them",
            plan.pp, plan.virtual_stages, with_commas(chunks), model.layers, most_chunks));
  } else if (plan.layers_per_stage) {
    check_listed_layers(plan, model, problems);
  } else if (plan.pp > 1 && chunks < most_chunks && model.layers % static_cast<int>(chunks) != 0) {
    const std::vector<int> layers = layers_of_each_chunk(model, plan);
    std::vector<int> counts(plan.pp);
    for (size_t chunk = 0; chunk < layers.size(); ++chunk) {
      counts[chunk % plan.pp] += layers[chunk];
    }
    warnings.push_back(fmt::format(
        "{} layers do not divide evenly into {} chunks; the stages hold {} (see plan.layers_per_stage)",
        model.layers, chunks, fmt::join(counts, ", ")));
  }
}

}  // namespace

void describe(Keys& keys, Plan& plan) {
  describe_degrees(keys, plan);
  describe_layer_parallelism(keys, plan);
  describe_pipeline(keys, plan);
  describe_sharding(keys, plan);
  keys.add("recompute", plan.recompute, Recompute::None,
           "Which activations the backward pass recomputes to save memory: none, those of attention "
           "(`selective`), or those of whole layers (`full`) (Megatron's `--recompute-granularity`)");
  keys.add("free_activations", plan.free_activations, false,
           "Discard the outputs of normalisations and activation functions, and recompute them in the "
           "backward pass (similar to Megatron's `--recompute-modules layernorm moe_act`)");
}

void resolve(Plan& plan, const Model& model, int gpus, Problems& problems, Warnings& warnings) {
  try {
    parse_order(plan.order);
  } catch (const InputError& error) {
    problems.add("plan.order", error.what());
  }
  if (resolve_dp(plan, gpus, problems)) {
    check_ep(plan, model, problems, warnings);
  }
  check_tp(plan, model, problems, warnings);
  check_cp(plan, model, problems);
  check_stages(plan, model, problems, warnings);
}

}  // namespace lockstep::workloads
