#include <fmt/core.h>

#include <cmath>

#include "analysis/imports/frameworks.hpp"
#include "common/units.hpp"

namespace lockstep::analysis {

namespace {

FrameworkSettings with_auto_unknown(const FrameworkSettings& written) {
  FrameworkSettings settings(written.file());
  for (auto [key, entry] : written.entries()) {
    entry.unknown = entry.value == "auto"
                        ? "is \"auto\", which Hugging Face's Trainer fills in from its own arguments"
                        : "";
    settings.put(key, std::move(entry));
  }
  return settings;
}

bool is_stated(const FrameworkSettings& settings, const std::string& name) {
  return settings.has(name) && settings.find(name)->unknown.empty();
}

/// Any two of the batch, the micro-batch and the steps of accumulation give the third, with the replicas.
void read_deepspeed_batch(const FrameworkSettings& settings, Draft& draft) {
  const std::string batch = "train_batch_size";
  const std::string micro_batch = "train_micro_batch_size_per_gpu";
  const std::string steps = "gradient_accumulation_steps";
  const auto model_gpus = [&] {
    return 1.0 * draft.integer("plan.tp") * draft.integer("plan.cp") * draft.integer("plan.pp");
  };
  draft.need("cluster.gpus", [&] {
    if (!is_stated(settings, batch) || !is_stated(settings, micro_batch) || !is_stated(settings, steps)) {
      throw Unknown{settings.file() + " runs on whatever GPUs it is launched on"};
    }
    const double replicas =
        1.0 * settings.integer(batch) / settings.integer(micro_batch) / settings.integer(steps);
    if (replicas != std::floor(replicas)) {
      settings.refuse(batch, fmt::format("is no multiple of {} times {}", micro_batch, steps));
    }
    return model_gpus() * replicas;
  });
  draft.need("plan.micro_batch", [&] {
    return settings.has(micro_batch)
               ? settings.integer(micro_batch)
               : 1.0 * settings.integer(batch) / settings.integer(steps, 1) / replicas_of(draft);
  });
  draft.need("training.global_batch", [&] {
    return is_stated(settings, batch)
               ? settings.integer(batch)
               : 1.0 * settings.integer(steps, 1) * draft.integer("plan.micro_batch") * replicas_of(draft);
  });
}

void read_deepspeed_sharding(const FrameworkSettings& settings, Draft& draft) {
  const std::string zero = "zero_optimization.";
  draft.need("plan.zero", [&] {
    const int stage = settings.integer(zero + "stage", 0, 0);
    if (stage > 3) {
      settings.refuse(zero + "stage", "is no stage of ZeRO; write 0, 1, 2 or 3");
    }
    return stage;
  });
  draft.need("plan.dp_overlap", [&] {
    return draft.exceeds("plan.zero", 0) &&
           settings.flag(zero + "overlap_comm", draft.exceeds("plan.zero", 2));
  });
  draft.need("plan.shard_group", [&] {
    const int shards = settings.integer(zero + "mics_shard_size", -1, -1);
    return only_if(shards > 0, shards);
  });
  draft.need("plan.offload_optimizer", [&] {
    return only_if(settings.word(zero + "offload_optimizer.device", "none") != "none" ||
                       settings.flag(zero + "cpu_offload"),
                   true);
  });
  // It counts elements. The third stage reduces layer by layer.
  const std::string bucket = zero + "reduce_bucket_size";
  if ((is_stated(settings, bucket) || !settings.has(bucket)) &&
      (draft.value("plan.zero") == 2 ||
       (draft.value("plan.zero") == 1 && draft.value("plan.dp_overlap") == true))) {
    const double bytes = draft.value("training.gradient_precision") == "fp32" ? 4 : 2;
    const double elements = settings.number(bucket, 5e8);
    if (elements < 1) {
      settings.refuse(bucket, "must be a positive number of elements");
    }
    draft.state("plan.bucket", exact(Bytes{elements * bytes}));
  }
}

}  // namespace

void read_deepspeed(const FrameworkSettings& written, Draft& draft) {
  const FrameworkSettings settings = with_auto_unknown(written);
  // Beside a Megatron script, it adds to what that says.
  if (draft.value("software").is_null()) {
    draft.state("software", {{"preset", "torchtitan"}, {"framework", "deepspeed"}});
    draft.need("plan.tp", [&] { return std::max(1, settings.integer("tensor_parallel.autotp_size", 1, 0)); });
    draft.state("plan.cp", 1);
    draft.state("plan.pp", 1);
    draft.state("plan.sequence_parallel", only_if(draft.exceeds("plan.tp", 1), false));
    const auto left_to_program = [&](const char* what) {
      return [&settings, what]() -> Json {
        throw Unknown{fmt::format("{} leaves {} to the program", settings.file(), what)};
      };
    };
    draft.need("model", left_to_program("the model (give its config.json too, or name a preset)"));
    draft.need("training.seq_len", left_to_program("the length of the sequences"));
    draft.wish("plan.recompute", left_to_program("activation checkpointing"));
  }
  read_deepspeed_batch(settings, draft);
  draft.need("training.precision", [&] {
    const bool is_bf16 = settings.flag("bf16.enabled") || settings.flag("bfloat16.enabled");
    if (is_bf16 && is_stated(settings, "fp16.enabled") && settings.flag("fp16.enabled")) {
      settings.refuse("fp16.enabled", "contradicts bf16.enabled; turn one of them off");
    }
    return is_bf16 ? "bf16" : settings.flag("fp16.enabled") ? "fp16" : "fp32";
  });
  draft.need("training.gradient_precision", [&] {
    const Json own = draft.value("training.precision") == "fp8" ? "bf16" : draft.value("training.precision");
    return settings.choice(
        "communication_data_type", "",
        {{"", own}, {"fp32", "fp32"}, {"fp16", "fp16"}, {"bf16", "bf16"}, {"bfp16", "bf16"}});
  });
  read_deepspeed_sharding(settings, draft);
  if (is_stated(settings, "optimizer.type") && settings.word("optimizer.type") != "adamw") {
    draft.leave_out(settings,
                    {{"optimizer.type",
                      "the optimizer is not Adam; Adam's state, time and traffic are simulated", "adam"}});
  }
  draft.leave_out(
      settings,
      {{"zero_optimization.offload_optimizer.device",
        "the CPU updates the weights; copying the state to the GPU and back is simulated", "none"},
       {"zero_optimization.offload_param.device", "the weights are offloaded", "none"},
       {"zero_optimization.zero_hpz_partition_size", "each node keeps a second copy of the weights", "1"},
       {"zero_optimization.zero_quantized_weights", "weights are gathered in 8 bits"},
       {"zero_optimization.zero_quantized_gradients", "gradients are reduced in 4 bits"},
       {"zero_optimization.reduce_scatter", "gradients are all-reduced and not scattered", "true"},
       {"activation_checkpointing.partition_activations",
        "saved activations are divided among the tensor-parallel ranks"},
       {"activation_checkpointing.cpu_checkpointing",
        "saved activations are offloaded; see plan.offload_layers"},
       {"data_types.grad_accum_dtype",
        "gradients are accumulated in another format than they are reduced in"},
       {"zero_optimization.stage3_max_live_parameters", "gathered weights are limited; see plan.prefetch",
        "1e9"},
       {"zero_optimization.stage3_max_reuse_distance",
        "weights are kept if they are soon used again; see plan.reshard_after_forward", "1e9"},
       {"sequence_parallel_size", "the program may divide sequences; see plan.cp", "1"},
       {"pipeline.stages", "the program may build a pipeline; see plan.pp", "1"},
       {"compile.deepcompile", "a compiler schedules the gathers and the reductions"},
       {"amp.enabled", "Apex casts the weights for each product; see training.precision"},
       {"torch_autocast.enabled", "PyTorch casts the weights for each product; see training.precision"}});
}

}  // namespace lockstep::analysis
