// NeMo 1 and Megatron-Bridge, in the words of Megatron's own arguments.
#include <fmt/core.h>

#include "analysis/imports/frameworks.hpp"
#include "analysis/imports/interpolation.hpp"
#include "analysis/imports/megatron.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

/// Fills Megatron's settings from those of a file.
class Renaming {
 public:
  Renaming(const FrameworkSettings& from, FrameworkSettings& to) : from_(from), to_(to) {}

  /// Most of a section's settings have Megatron's names. A later section overrides an earlier one.
  void take_section(const std::string& section) {
    for (const auto& [key, entry] : from_.entries()) {
      if (key.starts_with(section + ".") && from_.has(key)) {
        // Bridge saves a function or a type as an object with its name.
        const std::string name = key.substr(section.size() + 1);
        to_.put(name.substr(0, name.find("._target_")), entry);
      }
    }
  }

  void rename(const std::vector<std::pair<const char*, const char*>>& names) {
    for (const auto& [own, megatrons] : names) {
      if (const FrameworkSettings::Entry* entry = to_.has(own) ? to_.find(own) : from_.find(own)) {
        to_.put(megatrons, *entry);
      }
    }
  }

  /// Sets what follows from other settings, or is not known if they are not.
  void derive(const std::string& name, const Draft::Fact& value) {
    try {
      to_.imply(name, value());
    } catch (const Unknown& why) {
      to_.put(name, {nullptr, why.reason, "(needed for " + name + ")"});
    }
  }

  /// What both frameworks share with Megatron's TransformerConfig, and not with its arguments.
  void take_transformer_config() {
    rename({{"num_moe_experts", "num_experts"},
            {"num_layers_in_first_pipeline_stage", "decoder_first_pipeline_num_layers"},
            {"num_layers_in_last_pipeline_stage", "decoder_last_pipeline_num_layers"}});
    to_.imply("group_query_attention", to_.has("num_query_groups"));
    derive("untie_embeddings_and_output_weights",
           [&] { return !to_.flag("share_embeddings_and_output_weights", true); });
    derive("overlap_p2p_comm", [&] { return to_.flag("overlap_p2p_comm"); });
  }

 private:
  const FrameworkSettings& from_;
  FrameworkSettings& to_;
};

FrameworkSettings from_bridge(const FrameworkSettings& file, Draft& draft) {
  FrameworkSettings to(file.file());
  Renaming renaming(file, to);
  for (const char* section : {"tokenizer", "dataset", "train", "dist", "optimizer", "ddp", "model",
                              "comm_overlap", "mixed_precision"}) {
    renaming.take_section(section);
  }
  renaming.take_transformer_config();
  renaming.rename({{"gated_linear_unit", "swiglu"},
                   {"grad_reduce_in_fp32", "accumulate_allreduce_grads_in_fp32"},
                   {"bucket_size", "ddp_bucket_size"},
                   {"dataset.sequence_length", "seq_length"}});
  // A recipe may name one of Bridge's own combinations, such as "bf16_with_fp8_current_scaling_mixed".
  if (file.has("mixed_precision")) {
    const auto names = [&](const char* part) {
      return file.word("mixed_precision").find(part) != std::string::npos;
    };
    renaming.derive("bf16", [&] { return names("bf16"); });
    renaming.derive("fp16", [&] { return names("fp16"); });
    renaming.derive("fp8", [&] { return only_if(names("fp8"), "hybrid"); });
    renaming.derive("fp4", [&] { return only_if(names("fp4"), "e2m1"); });
    renaming.derive("fp8_recipe", [&] {
      return names("mxfp8") ? "mxfp8" : names("subchannel") ? "blockwise" : "tensorwise";
    });
  }
  // It is saved as a list of lists, such as [[embedding, decoder], [decoder, loss]].
  if (const auto* layout = to.find("pipeline_model_parallel_layout");
      layout != nullptr && layout->value.is_array()) {
    std::vector<std::string> chunks;
    for (const Json& chunk : layout->value) {
      chunks.emplace_back(std::ranges::count(chunk, Json("decoder")), 't');
    }
    to.put("pipeline_model_parallel_layout", {join(chunks, "|"), layout->place});
  }
  draft.need("cluster.gpus", [&] {
    return 1.0 * to.integer("data_parallel_size") * to.integer("tensor_model_parallel_size", 1) *
           to.integer("context_parallel_size", 1) * to.integer("pipeline_model_parallel_size", 1);
  });
  return to;
}

void take_nemo_optimizer(const FrameworkSettings& file, Renaming& renaming) {
  const auto optimizer = [&] { return file.word("model.optim.name"); };
  renaming.rename({{"model.optim.ddp_bucket_size", "ddp_bucket_size"}, {"fsdp", "use_megatron_fsdp"}});
  renaming.derive("optimizer", [&] {
    return optimizer().find("adam") != std::string::npos || optimizer() == "mcore_distributed_optim"
               ? "adam"
               : optimizer();
  });
  renaming.derive("use_distributed_optimizer",
                  [&] { return optimizer().find("distributed") != std::string::npos; });
  renaming.derive("overlap_grad_reduce", [&] {
    // Apex's optimizer overlaps unless it is told not to.
    return file.flag("model.fsdp") ||
           file.flag("model.optim.overlap_grad_sync", optimizer() == "distributed_fused_adam");
  });
  renaming.derive("overlap_param_gather", [&] { return file.flag("model.optim.overlap_param_sync"); });
  renaming.derive("data_parallel_sharding_strategy", [&] {
    return file.word("model.fsdp_sharding_strategy") == "grad" ? "optim_grads" : "optim_grads_params";
  });
  renaming.derive("accumulate_allreduce_grads_in_fp32", [&] {
    return file
        .word(file.flag("model.fsdp") ? "model.fsdp_grad_reduce_dtype" : "model.optim.grad_sync_dtype",
              "fp32")
        .ends_with("32");
  });
}

/// In Lightning's words.
Json nemo_precision(const FrameworkSettings& file) {
  return file.choice(file.has("trainer.precision") ? "trainer.precision" : "model.precision", "32",
                     {{"bf16", "bf16"},
                      {"bf16-mixed", "bf16"},
                      {"bf16-true", "bf16"},
                      {"16", "fp16"},
                      {"16-mixed", "fp16"},
                      {"16-true", "fp16"},
                      {"32", "fp32"},
                      {"32-true", "fp32"}});
}

FrameworkSettings from_nemo(const FrameworkSettings& file, Draft& draft) {
  FrameworkSettings to(file.file());
  Renaming renaming(file, to);
  renaming.take_section("model");
  renaming.take_transformer_config();
  renaming.rename({{"bias", "add_bias_linear"},
                   {"qkv_bias", "add_qkv_bias"},
                   {"ub_tp_comm_overlap", "tp_comm_overlap"},
                   {"activations_checkpoint_granularity", "recompute_granularity"},
                   {"activations_checkpoint_method", "recompute_method"},
                   {"activations_checkpoint_num_layers", "recompute_num_layers"},
                   {"use_flash_attention", "use_flash_attn"},
                   {"bias_dropout_add_fusion", "bias_dropout_fusion"},
                   {"override_vocab_size", "vocab_size"},
                   {"fp8_params", "fp8_param_gather"},
                   {"sharp", "use_sharp"},
                   {"data.reset_attention_mask", "reset_attention_mask"},
                   {"trainer.max_steps", "train_iters"}});
  renaming.derive("tokenizer_type", [&] {
    return file.text("model.tokenizer.type", file.text("model.tokenizer.library", "GPT2BPETokenizer"));
  });
  renaming.derive("swiglu", [&] { return to.word("activation").ends_with("glu"); });
  renaming.derive("bf16", [&] { return nemo_precision(file) == "bf16"; });
  renaming.derive("fp16", [&] { return nemo_precision(file) == "fp16"; });
  renaming.derive("fp8", [&] { return only_if(file.flag("model.fp8"), "hybrid"); });
  renaming.derive("transformer_impl", [&] {
    return file.flag("model.transformer_engine") || file.flag("model.mcore_gpt") ? "transformer_engine"
                                                                                 : "local";
  });
  take_nemo_optimizer(file, renaming);
  draft.wish("cluster.gpus_per_node", [&] { return file.integer("trainer.devices"); });
  draft.need("cluster.gpus",
             [&] { return 1.0 * file.integer("trainer.num_nodes") * file.integer("trainer.devices"); });
  draft.leave_out(
      file,
      {{"model.num_micro_batches_with_partial_activation_checkpoints",
        "only some micro-batches are recomputed"},
       {"model.activations_checkpoint_layers_per_pipeline", "later stages recompute fewer layers"},
       {"defaults",
        "Hydra adds other files, which are not read; the configuration that the run saved is whole"},
       {"model.transformer_block_type", "layers have their norms in other places", "pre_ln"},
       {"model.optim.bucket_cap_mb", "gradients are reduced in buckets of this size; see plan.bucket"},
       {"model.megatron_amp_O2", "weights stay in FP32 and are cast for each product", "true"},
       {"model.peft.peft_scheme", "only adapters are trained; all weights are simulated to be", "none"}});
  return to;
}

}  // namespace

void read_nemo(const FrameworkSettings& written, Draft& draft) {
  const FrameworkSettings settings = interpolated(written);
  if (!settings.has("model.num_layers")) {
    throw InputError(
        fmt::format("{}: this YAML lacks model.num_layers, so it is no whole configuration of NeMo or "
                    "Megatron-Bridge; give the one that the run saved, such as run_config.yaml",
                    settings.file()));
  }
  const bool is_bridge = settings.has("train.micro_batch_size") || settings.has("model._target_");
  read_megatron(is_bridge ? from_bridge(settings, draft) : from_nemo(settings, draft), draft);
}

}  // namespace lockstep::analysis
