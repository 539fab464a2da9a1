#include "analysis/imports/megatron.hpp"

#include <algorithm>

#include "common/input/keys.hpp"
#include "common/text.hpp"
#include "workloads/plan/plan.hpp"

namespace lockstep::analysis {

namespace {

const std::vector<Draft::Omission> megatron_omissions = {
    {"rampup_batch_size", "the batch grows at the start of the run; the full batch is simulated"},
    {"defer_embedding_wgrad_compute",
     "the output layer's weight gradient is put off until the pipeline drains"},
    {"delay_wgrad_compute", "weight gradients are computed apart; only those of experts under overlap are"},
    {"overlap_param_gather_with_optimizer_step", "weights are gathered while the optimizer runs"},
    {"overlap_p2p_comm_warmup_flush", "sends overlap while the pipeline fills and drains"},
    {"microbatch_group_size_per_vp_stage",
     "a chunk runs this many micro-batches in a row; plan.pp are simulated"},
    {"hierarchical_context_parallel_sizes", "context parallelism has two levels; one ring is simulated"},
    {"distribute_saved_activations",
     "the saved inputs of layers are divided among the tensor-parallel ranks"},
    {"fine_grained_activation_offloading", "single modules are offloaded; see plan.offload_layers"},
    {"optimizer_offload_fraction", "only part of the optimizer is offloaded", "1"},
    {"optimizer_cpu_offload",
     "the CPU updates the weights; copying the state to the GPU and back is simulated"},
    {"optimizer", "the optimizer is not Adam; Adam's state and time are simulated", "adam"},
    {"main_params_dtype", "the master weights are narrower than FP32", "float32"},
    {"fp32_residual_connection", "residual connections are in FP32"},
    {"first_last_layers_bf16", "the first and last layers stay in BF16"},
    {"fp8_wgrad", "weight gradients are not computed in FP8", "true"},
    {"moe_shared_expert_overlap", "the shared expert runs while tokens travel"},
    {"moe_latent_size", "experts work on a narrower state"},
    {"moe_router_topk_limited_devices", "a token reaches a limited number of GPUs; see model.top_groups"},
    {"moe_use_legacy_grouped_gemm", "experts use the older grouped kernels"},
    {"no_rope_freq", "some layers have no rotary embedding"},
    {"heterogeneous_layers_config_path", "layers differ as another file says"},
    {"hybrid_attention_ratio", "layers are mixed by a ratio; see model.mixers", "0"},
    {"gradient_accumulation_fusion", "gradients are accumulated by separate kernels", "true"},
    {"bias_dropout_fusion", "bias and dropout are separate kernels", "true"},
    {"apply_rope_fusion", "the rotary embedding is several kernels", "true"},
    {"bias_activation_fusion", "bias and activation are separate kernels", "true"},
    {"masked_softmax_fusion", "unfused attention masks and normalises in separate kernels", "true"},
    {"attention_softmax_in_fp32", "unfused attention keeps its scores in FP32"},
    {"make_vocab_size_divisible_by", "the vocabulary is padded; its own size is simulated", "128"},
    {"transformer_impl", "layers do not use Transformer Engine; consider software=megatron-2022",
     "transformer_engine"},
    {"use_legacy_models", "the older model code runs; consider software=megatron-2022"},
    {"deterministic_mode", "slower, deterministic kernels and collectives are used"},
    {"tp_comm_overlap_rs_dgrad", "reductions overlap with the input gradients"},
    {"use_sharp", "switches reduce the gradients; see cluster.fabric.sharp"},
    {"nccl_ub", "NCCL works in registered buffers, with fewer SMs"},
    {"nccl_communicator_config_path", "another file tunes NCCL"},
    {"ddp_num_buckets", "gradients are cut into a fixed number of buckets; see plan.bucket"},
    {"empty_unused_memory_level", "the allocator's cache is emptied in each step", "0"},
    {"use_checkpoint_args", "a checkpoint overrides the model's arguments"},
    {"yaml_cfg", "another file overrides the arguments"},
};

void read_megatron_degrees(const FrameworkSettings& settings, Draft& draft) {
  for (const auto& [key, name] :
       std::map<std::string, std::string>{{"plan.tp", "tensor_model_parallel_size"},
                                          {"plan.cp", "context_parallel_size"},
                                          {"plan.pp", "pipeline_model_parallel_size"},
                                          {"plan.ep", "expert_model_parallel_size"}}) {
    draft.need(key, [&settings, name = name] { return settings.integer(name, 1); });
  }
  draft.need("plan.order",
             [&] { return settings.flag("use_tp_pp_dp_mapping") ? "tp-cp-pp-dp" : "tp-cp-dp-pp"; });
  draft.need("plan.micro_batch", [&] { return settings.integer("micro_batch_size"); });
  if (draft.exceeds("plan.tp", 1)) {
    draft.need("plan.sequence_parallel", [&] { return settings.flag("sequence_parallel"); });
    draft.need("plan.tp_overlap", [&] { return settings.flag("tp_comm_overlap"); });
  }
  if (draft.exceeds("plan.cp", 1)) {
    draft.need("plan.cp_exchange", [&] {
      const std::vector<std::string> of_layers = settings.items("cp_comm_type");
      const std::string first = of_layers.empty() ? "p2p" : of_layers.front();
      return first == "a2a"                                  ? "all-to-all"
             : first == "allgather" || first == "all_gather" ? "all-gather"
                                                             : "ring";
    });
  }
}

int zero_level(const FrameworkSettings& settings) {
  if (settings.flag("use_megatron_fsdp") || settings.flag("use_custom_fsdp")) {
    return settings.choice("data_parallel_sharding_strategy", "optim_grads_params",
                           {{"no_shard", 0}, {"optim", 1}, {"optim_grads", 2}, {"optim_grads_params", 3}});
  }
  return settings.flag("use_torch_fsdp2") ? 3 : settings.flag("use_distributed_optimizer") ? 1 : 0;
}

void read_megatron_sharding(const FrameworkSettings& settings, Draft& draft) {
  draft.need("plan.zero", [&] { return zero_level(settings); });
  draft.need("plan.dp_overlap", [&] {
    const bool overlaps = settings.flag("overlap_grad_reduce");
    if (overlaps && zero_level(settings) == 1 && !settings.flag("overlap_param_gather")) {
      draft.leave_out(settings.find("overlap_grad_reduce")->place,
                      "gradients overlap and weights do not; both are simulated to");
    }
    return overlaps || settings.flag("use_torch_fsdp2");
  });
  draft.need("plan.reshard_after_forward", [&] {
    return only_if(
        settings.flag("use_torch_fsdp2") && !settings.flag("torch_fsdp2_reshard_after_forward", true), false);
  });
  draft.need("plan.shard_group", [&] {
    const int copies = settings.integer("num_distributed_optimizer_instances", 1);
    return copies > 1 ? Json(1.0 * replicas_of(draft) * draft.integer("plan.cp") / copies) : Json();
  });
  draft.need("plan.bucket", [&] {
    const double bytes = draft.value("training.gradient_precision") == "fp32" ? 4 : 2;
    const bool applies = settings.has("ddp_bucket_size") && draft.value("plan.dp_overlap") == true;
    return applies ? Json(exact(Bytes{settings.number("ddp_bucket_size") * bytes})) : Json();
  });
  draft.need("plan.offload_optimizer", [&] { return only_if(settings.flag("optimizer_cpu_offload"), true); });
  draft.need("plan.offload_layers", [&] {
    const int layers = settings.integer("cpu_offloading_num_layers", 0, 0);
    return only_if(layers > 0 && settings.flag("cpu_offloading", true), layers);
  });
}

Json recomputed_modules(const FrameworkSettings& settings, Draft& draft) {
  std::vector<std::string> modules = settings.items("recompute_modules");
  if (modules.empty()) {
    modules = {"core_attn"};
  }
  if (settings.flag("moe_layer_recompute") && std::ranges::count(modules, "moe") == 0) {
    modules.emplace_back("moe");
  }
  std::erase_if(modules, [&](const std::string& module) {
    const bool is_unknown = std::ranges::count(all_names<workloads::Module>(), module) == 0;
    if (is_unknown) {
      draft.leave_out(settings.find("recompute_modules")->place, quote(module) + " is recomputed");
    }
    return is_unknown;
  });
  return modules;
}

void read_megatron_recomputation(const FrameworkSettings& settings, Draft& draft) {
  draft.need("plan.recompute", [&] {
    const bool is_selective = settings.flag("recompute_activations") || settings.flag("moe_layer_recompute");
    return settings.choice("recompute_granularity",
                           settings.flag("checkpoint_activations") ? "full"
                           : is_selective                          ? "selective"
                                                                   : "",
                           {{"", "none"}, {"selective", "selective"}, {"full", "full"}});
  });
  if (draft.value("plan.recompute") == "selective") {
    draft.need("plan.recompute_modules", [&] { return recomputed_modules(settings, draft); });
  } else if (draft.value("plan.recompute") == "full") {
    draft.need("plan.recompute_layers", [&] {
      const int layers = settings.integer("recompute_num_layers", 1);
      const bool is_block = settings.word("recompute_method") == "block";
      if (!is_block && layers > 1) {
        draft.leave_out(settings.find("recompute_num_layers")->place,
                        "several layers share one saved input; each has its own");
      }
      return only_if(is_block, layers);
    });
  }
}

void read_megatron_experts(const FrameworkSettings& settings, Draft& draft) {
  const auto slices = [&] {
    return settings.integer("expert_tensor_parallel_size", draft.integer("plan.tp"));
  };
  draft.need("plan.expert_tp",
             [&] { return only_if(slices() != 1 && slices() != draft.integer("plan.tp"), slices()); });
  if (draft.exceeds("plan.tp", 1) && draft.value("plan.expert_tp").is_null()) {
    draft.need("plan.split_experts", [&] { return slices() > 1; });
  }
  draft.need("training.capacity_factor", [&] {
    const std::string name = "moe_expert_capacity_factor";
    const bool pads = settings.flag("moe_pad_expert_input_to_capacity");
    if (settings.has(name) && !pads) {
      draft.leave_out(settings.find(name)->place,
                      "tokens past an expert's capacity are dropped, and none are padded");
    }
    return settings.has(name) && pads ? Json(settings.number(name)) : Json();
  });
  if (!draft.depends_on("model.experts", [&] { return settings.flag("moe_grouped_gemm"); })) {
    draft.leave_out(
        settings.file(),
        "without moe_grouped_gemm each expert has kernels of its own; grouped ones are simulated");
  }
  if (!draft.exceeds("plan.ep", 1)) {
    return;
  }
  draft.need("plan.expert_dispatch", [&] {
    const Json flex =
        settings.choice("moe_flex_dispatcher_backend", "deepep",
                        {{"deepep", "deepep"}, {"hybridep", "hybrid-ep"}, {"ncclep", "deepep"}});
    return settings.choice("moe_token_dispatcher_type", "allgather",
                           {{"allgather", "all-gather"},
                            {"alltoall", "all-to-all"},
                            {"alltoall_seq", "all-to-all"},
                            {"flex", flex}});
  });
  if (const Json dispatch = draft.value("plan.expert_dispatch");
      dispatch == "deepep" || dispatch == "hybrid-ep") {
    draft.need("plan.dispatch_sms", [&] {
      const std::string own = dispatch == "deepep" ? "moe_deepep_num_sms" : "moe_hybridep_num_sms";
      const std::string name = settings.has(own) ? own : "moe_flex_dispatcher_num_sms";
      return settings.has(name) ? Json(settings.integer(name)) : Json();
    });
  }
  draft.need("plan.expert_overlap",
             [&] { return only_if(settings.flag("overlap_moe_expert_parallel_comm"), true); });
  if (draft.value("training.capacity_factor").is_null()) {
    draft.need("training.balanced_routing", [&] { return settings.flag("moe_router_force_load_balancing"); });
  }
}

void read_megatron_arithmetic(const FrameworkSettings& settings, Draft& draft) {
  const auto wide = [&]() -> std::string {
    return settings.flag("bf16") ? "bf16" : settings.flag("fp16") ? "fp16" : "fp32";
  };
  draft.need("training.precision", [&] {
    return !settings.word("fp4").empty() ? "fp4" : !settings.word("fp8").empty() ? "fp8" : wide();
  });
  draft.need("training.gradient_precision", [&] {
    const bool narrows =
        settings.flag("grad_reduce_in_bf16") || settings.word("main_grads_dtype").starts_with('b');
    return settings.flag("accumulate_allreduce_grads_in_fp32", wide() == "bf16" && !narrows) ? "fp32"
                                                                                             : wide();
  });
  draft.need("training.moment_precision", [&] {
    return settings.choice("exp_avg_dtype", "fp32",
                           {{"fp32", nullptr},
                            {"float32", nullptr},
                            {"bf16", "bf16"},
                            {"bfloat16", "bf16"},
                            {"fp16", "fp16"},
                            {"float16", "fp16"},
                            {"fp8", "fp8"},
                            {"uint8", "fp8"}});
  });
  const Json precision = draft.value("training.precision");
  if (precision == "fp8") {
    draft.need("training.scaling", [&] {
      return settings.choice(
          "fp8_recipe", "delayed",
          {{"delayed", "tensor"}, {"tensorwise", "tensor"}, {"blockwise", "block"}, {"mxfp8", "mx"}});
    });
  }
  if (precision == "fp8" || precision == "fp4") {
    draft.need("training.narrow_weights",
               [&] { return settings.flag("fp8_param_gather") || settings.flag("fp4_param_gather"); });
    draft.need("training.attention_precision",
               [&] { return only_if(settings.flag("fp8_dot_product_attention"), "fp8"); });
  }
}

void read_megatron_training(const FrameworkSettings& settings, Draft& draft) {
  draft.need("training.global_batch", [&] {
    return settings.has("global_batch_size") ? settings.integer("global_batch_size")
                                             : 1.0 * draft.integer("plan.micro_batch") * replicas_of(draft);
  });
  draft.need("training.seq_len", [&] {
    return settings.integer(settings.has("encoder_seq_length") ? "encoder_seq_length" : "seq_length");
  });
  draft.wish("training.tokens", [&] {
    const double sequences = settings.has("train_samples")
                                 ? settings.number("train_samples")
                                 : settings.number("train_iters", 0) * draft.integer("training.global_batch");
    return only_if(sequences > 0, sequences * draft.integer("training.seq_len"));
  });
  read_megatron_arithmetic(settings, draft);
  draft.need("training.attention", [&] {
    const std::string backend = settings.word("attention_backend");
    const bool has_own_layers =
        settings.word("transformer_impl") == "local" && !settings.flag("use_flash_attn");
    return backend == "unfused" || backend == "local" || has_own_layers ? "unfused" : "flash";
  });
  draft.need("training.dropout", [&] {
    return settings.number("hidden_dropout", 0.1) + settings.number("attention_dropout", 0.1) > 0;
  });
  draft.need("training.fused_loss", [&] { return settings.flag("cross_entropy_loss_fusion"); });
  draft.need("training.cuda_graphs", [&] {
    return only_if(settings.flag("enable_cuda_graph") || settings.flag("external_cuda_graph") ||
                       settings.word("cuda_graph_impl", "none") != "none",
                   true);
  });
  draft.wish("training.document_length", [&] {
    return settings.flag("reset_attention_mask")
               ? throw Unknown{settings.find("reset_attention_mask")->place +
                               " keeps attention inside documents, whose length only the data tells"}
               : Json();
  });
}

}  // namespace

void read_megatron(const FrameworkSettings& settings, Draft& draft) {
  draft.state("software", "megatron-core");
  read_megatron_model(settings, draft);
  read_megatron_degrees(settings, draft);
  read_megatron_stages(settings, draft);
  read_megatron_training(settings, draft);
  read_megatron_sharding(settings, draft);
  read_megatron_recomputation(settings, draft);
  if (draft.exceeds("model.experts", 0)) {
    read_megatron_experts(settings, draft);
  }
  draft.leave_out(settings, megatron_omissions);
}

}  // namespace lockstep::analysis
