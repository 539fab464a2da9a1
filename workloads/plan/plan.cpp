#include "workloads/plan/plan.hpp"

#include "common/limits.hpp"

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
      "the weight's gradient, as Megatron has since 2022. By default it is on with `tp_overlap`, "
      "unless `dtensor` is");
  keys.optional("dtensor", plan.dtensor,
                "Build the tensor-parallel layers from PyTorch's DTensor, as torchtitan does, instead of "
                "Megatron's own layers. By default this is on if `software.framework` is `pytorch`");
  keys.add("cp_exchange", plan.cp_exchange, CpExchange::Ring,
           "How context-parallel ranks communicate. `ring` passes keys and values round a ring while "
           "attention runs, `all-gather` collects them before it, and `all-to-all` gives each rank all the "
           "tokens of some heads (Megatron's `--cp-comm-type`)");
  keys.add("split_experts", plan.split_experts, true,
           "Split each expert among the tensor-parallel ranks. If false, experts stay whole, and `ep` may "
           "use the tensor-parallel ranks too (Megatron's `--expert-tensor-parallel-size 1`)");
}

void describe_expert_parallelism(Keys& keys, Plan& plan) {
  keys.optional(
      "expert_tp", plan.expert_tp,
      "How many GPUs split each expert (Megatron's `--expert-tensor-parallel-size`). The default is "
      "`tp`, or 1 if `split_experts` is false",
      degree_range);
  keys.add(
      "expert_dispatch", plan.expert_dispatch, ExpertDispatch::AllToAll,
      "How tokens reach their experts. `all-to-all` sends a copy for each expert, and `all-gather` gives "
      "every GPU all tokens. `deepep` and `hybrid-ep` send one copy to each NVLink domain and forward it "
      "there (Megatron's `--moe-token-dispatcher-type` and `--moe-flex-dispatcher-backend`)");
  keys.optional(
      "dispatch_sms", plan.dispatch_sms,
      "The streaming multiprocessors that the kernels of `deepep` or `hybrid-ep` hold while they run. "
      "The default is 24 for `deepep` and 32 for `hybrid-ep`",
      between(1, 1024));
  keys.optional(
      "expert_overlap", plan.expert_overlap,
      "Run one micro-batch's forward pass together with another's backward pass, so that each computes "
      "while the other's tokens travel (Megatron's `--overlap-moe-expert-parallel-comm`). By default "
      "it is on only under `dualpipe` and `dualpipe-v`");
}

void describe_memory_saving(Keys& keys, Plan& plan) {
  keys.add(
      "recompute", plan.recompute, Recompute::None,
      "Which activations the backward pass recomputes to save memory: none, those of the `recompute_modules` "
      "(`selective`), or those of whole layers (`full`) (Megatron's `--recompute-granularity`)");
  keys.add("free_activations", plan.free_activations, false,
           "Discard the outputs of normalisations and activation functions, and recompute them in the "
           "backward pass (similar to Megatron's `--recompute-modules layernorm moe_act`)");
  keys.optional(
      "recompute_modules", plan.recompute_modules,
      "What `selective` recomputation covers (Megatron's `--recompute-modules`), or [\"per-op\"] for "
      "torchtitan's rule. The default is [\"core_attn\", \"mla_up_proj\"]");
  keys.optional("recompute_layers", plan.recompute_layers,
                "How many layers at the start of each chunk `full` recomputation covers (Megatron's "
                "`--recompute-num-layers` with `--recompute-method block`). By default it covers all",
                layer_count);
  keys.add("offload_optimizer", plan.offload_optimizer, false,
           "Keep the optimizer's state in host memory, and copy it to the GPU and back for each update");
  keys.add(
      "offload_layers", plan.offload_layers, 0,
      "How many layers at the start of each chunk keep their activations in host memory until the backward "
      "pass (Megatron's `--cpu-offloading-num-layers`)",
      layer_count);
}

void describe_pipeline(Keys& keys, Plan& plan) {
  keys.add("schedule", plan.schedule, Schedule::OneForwardOneBackward,
           "The pipeline schedule: the order in which each stage runs its forward and backward passes");
  keys.add("virtual_stages", plan.virtual_stages, 1,
           "The number of chunks of layers on each pipeline stage. More than 1 gives an interleaved schedule "
           "(Megatron's `--num-virtual-stages-per-pipeline-rank`). The V-shaped schedules always have 2",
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

void describe_averaging(Keys& keys, Plan& plan) {
  keys.add(
      "sync_every", plan.sync_every, 1,
      "The sites train apart, and average their weights only once in this many steps, as in DiLoCo. With "
      "1, all replicas share their gradients in every step",
      between(1, 1e6));
  keys.add("sync_overlap", plan.sync_overlap, false, "The sites go on training while they average");
  keys.add("sync_precision", plan.sync_precision, Precision::Bf16,
           "The format in which the sites send the changes of their weights");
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

}  // namespace

void describe(Keys& keys, Plan& plan) {
  describe_degrees(keys, plan);
  describe_layer_parallelism(keys, plan);
  describe_expert_parallelism(keys, plan);
  describe_pipeline(keys, plan);
  describe_sharding(keys, plan);
  describe_averaging(keys, plan);
  describe_memory_saving(keys, plan);
}

}  // namespace lockstep::workloads
