// A script that launches Megatron-LM's pretrain_gpt.py, with the arguments of Megatron Core 0.19.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/exports/framework_rules.hpp"
#include "analysis/exports/writers.hpp"
#include "analysis/imports/megatron.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {

namespace {

using workloads::FeedForward;
using workloads::Mixer;

class MegatronWriter {
 public:
  explicit MegatronWriter(const Scenario& scenario)
      : model_(*scenario.model),
        plan_(scenario.plan),
        training_(*scenario.training),
        cluster_(scenario.cluster) {
    group("MODEL");
    add_model();
    add_attention();
    add_experts();
    add_other_mixers();
    group("PLAN");
    add_degrees();
    add_stages();
    add_sharding();
    add_recomputation();
    add_dispatch();
    group("TRAINING");
    add_training();
    add_arithmetic();
    group("DATA");
    add("--mock-data");
    add("--tokenizer-type", "NullTokenizer");
    add("--vocab-size", model_.vocab);
    add("--lr", "1e-4");
  }

  std::vector<std::string> words() const {
    std::vector<std::string> all;
    for (const Group& each : groups_) {
      for (const std::vector<std::string>& argument : each.arguments) {
        all.insert(all.end(), argument.begin(), argument.end());
      }
    }
    return all;
  }

  std::string script() const {
    const int on_node = std::min(*cluster_.gpus_per_node, cluster_.gpus);
    if (cluster_.gpus % on_node != 0) {
      throw InputError(fmt::format("cluster.gpus: torchrun needs whole nodes, and {} is no multiple of {}",
                                   cluster_.gpus, on_node));
    }
    std::string text =
        "#!/bin/bash\n"
        "# Run this on each node, from Megatron-LM's folder, with MASTER_ADDR set to the first node.\n"
        "# DATA trains on made-up tokens. Replace it with your data, tokenizer and learning rate.\n";
    if (plan_.zero < 2 && !(plan_.ep > 1 && plan_.overlaps_experts() && plan_.tp * plan_.cp == 1)) {
      text += "export CUDA_DEVICE_MAX_CONNECTIONS=1\n";
    }
    std::string uses;
    for (const auto& [name, arguments] : groups_) {
      text += fmt::format("\n{}=(\n", name);
      for (std::vector<std::string> argument : arguments) {
        std::ranges::transform(argument, argument.begin(), shell_word);
        text += fmt::format("  {}\n", join(argument, " "));
      }
      text += ")\n";
      uses += fmt::format(" \"${{{}[@]}}\"", name);
    }
    return text + fmt::format(
                      "\ntorchrun --nnodes {} --nproc-per-node {} --rdzv-backend c10d --rdzv-endpoint "
                      "\"${{MASTER_ADDR:-localhost}}:29500\" \\\n  {}{} \"$@\"\n",
                      cluster_.gpus / on_node, on_node,
                      is_hybrid() ? "pretrain_hybrid.py" : "pretrain_gpt.py", uses);
  }

 private:
  struct Group {
    std::string name;
    std::vector<std::vector<std::string>> arguments;
  };

  void group(const char* name) { groups_.push_back({name}); }

  template <class... Values>
  void add(const char* flag, const Values&... values) {
    groups_.back().arguments.push_back({flag, fmt::format("{}", values)...});
  }

  template <class... Values>
  void add_if(bool applies, const char* flag, const Values&... values) {
    if (applies) {
      add(flag, values...);
    }
  }

  /// Its layers are each a mixer or an MLP alone.
  bool is_hybrid() const {
    return count_layers(model_, Mixer::None) + count_layers(model_, FeedForward::None) > 0;
  }

  /// Which layers have a property, as a list in Python such as "([0]*3+[1]*58)".
  template <class Property>
  std::string by_layer(Property has) const {
    std::vector<std::string> runs;
    for (int first = 0, layer = 1; layer <= model_.layers; ++layer) {
      if (layer == model_.layers || has(kind_of_layer(model_, layer)) != has(kind_of_layer(model_, first))) {
        runs.push_back(fmt::format("[{:d}]*{}", has(kind_of_layer(model_, first)), layer - first));
        first = layer;
      }
    }
    return "(" + join(runs, "+") + ")";
  }

  void add_model() {
    add("--num-layers", model_.layers);
    add("--hidden-size", model_.hidden);
    add("--ffn-hidden-size", model_.dense_ffn.value_or(*model_.ffn));
    add_if(model_.mlp == workloads::Mlp::Swiglu, "--swiglu");
    add("--normalization", model_.norm_biases ? "LayerNorm" : "RMSNorm");
    add_if(model_.biases != workloads::Biases::All, "--disable-bias-linear");
    add_if(model_.biases == workloads::Biases::Qkv, "--add-qkv-bias");
    add_if(!model_.tied_embeddings, "--untie-embeddings-and-output-weights");
    add("--position-embedding-type", *model_.rotary                 ? "rope"
                                     : model_.learned_positions > 0 ? "learned_absolute"
                                                                    : "none");
    if (model_.learned_positions > 0 && model_.learned_positions < training_.seq_len) {
      throw InputError(
          fmt::format("training.seq_len: Megatron refuses more than the model's {} learned positions",
                      model_.learned_positions));
    }
    add("--max-position-embeddings", std::max(model_.learned_positions, training_.seq_len));
    add_if(model_.mtp_layers > 0, "--mtp-num-layers", model_.mtp_layers);
  }

  void add_attention() {
    add("--num-attention-heads", model_.heads);
    if (const auto& latent = model_.latent_attention) {
      add("--multi-latent-attention");
      add_if(latent->query_rank > 0, "--q-lora-rank", latent->query_rank);
      add("--kv-lora-rank", latent->kv_rank);
      add("--qk-head-dim", *model_.head_dim - latent->rotary_dim);
      add("--qk-pos-emb-head-dim", latent->rotary_dim);
      add("--v-head-dim", latent->value_dim);
    } else {
      add("--kv-channels", *model_.head_dim);
    }
    add_if(model_.kv_heads != model_.heads, "--group-query-attention");
    add_if(model_.kv_heads != model_.heads, "--num-query-groups", *model_.kv_heads);
    add_if(model_.qk_norm || model_.latent_attention, "--qk-layernorm");
    add_if(model_.attention_gate, "--attention-output-gate");
    add_if(model_.attention_sinks, "--softmax-type", "learnable");
    add_if(model_.window > 0, "--window-size", fmt::format("{},0", model_.window));
    add_if(model_.window > 0 && count_layers(model_, Mixer::Attention) > 0, "--window-attn-skip-freq",
           by_layer([](workloads::LayerKind kind) { return kind.mixer != Mixer::Attention; }));
  }

  void add_experts() {
    if (model_.experts == 0) {
      return;
    }
    add("--num-experts", model_.experts);
    add("--moe-router-topk", model_.top_k);
    add_if(model_.top_k == 1, "--moe-router-pre-softmax");
    add("--moe-ffn-hidden-size", *model_.ffn);
    add_if(model_.shared_ffn > 0, "--moe-shared-expert-intermediate-size", model_.shared_ffn);
    add_if(model_.shared_gate, "--moe-shared-expert-gate");
    add_if(model_.expert_groups > 1, "--moe-router-num-groups", model_.expert_groups);
    add_if(model_.expert_groups > 1, "--moe-router-group-topk",
           model_.top_groups.value_or(model_.expert_groups));
    add_if(!is_hybrid() && count_layers(model_, FeedForward::Dense) > 0, "--moe-layer-freq",
           by_layer([](workloads::LayerKind kind) { return kind.feed_forward == FeedForward::Experts; }));
    add("--moe-grouped-gemm");
  }

  void add_other_mixers() {
    if (const auto& sparse = model_.sparse_attention) {
      add("--experimental-attention-variant", "dsa");
      add("--dsa-indexer-topk", sparse->keys);
      add("--dsa-indexer-n-heads", sparse->heads);
      add("--dsa-indexer-head-dim", sparse->head_dim);
    }
    if (const auto& linear = model_.linear_attention) {
      add_if(!is_hybrid(), "--experimental-attention-variant", "gated_delta_net");
      add_if(!is_hybrid(), "--linear-attention-freq",
             by_layer([](workloads::LayerKind kind) { return kind.mixer == Mixer::Linear; }));
      add("--linear-num-key-heads", linear->key_heads);
      add("--linear-num-value-heads", linear->value_heads);
      add("--linear-key-head-dim", linear->key_dim);
      add("--linear-value-head-dim", linear->value_dim);
      add("--linear-conv-kernel-dim", linear->convolution);
    }
    if (const auto& mamba = model_.state_space) {
      add("--mamba-num-heads", mamba->heads);
      add("--mamba-head-dim", mamba->head_dim);
      add("--mamba-state-dim", mamba->state);
      add("--mamba-num-groups", mamba->groups);
    }
  }

  void add_degrees() {
    add("--tensor-model-parallel-size", plan_.tp);
    add("--context-parallel-size", plan_.cp);
    add("--pipeline-model-parallel-size", plan_.pp);
    add_if(model_.experts > 0, "--expert-model-parallel-size", plan_.ep);
    add_if(model_.experts > 0, "--expert-tensor-parallel-size", plan_.expert_slices());
    const bool keeps_own_order = plan_.order == "tp-cp-pp-dp" && (plan_.pp == 1 || model_.experts == 0);
    add_if(keeps_own_order || !is_ordered_as(plan_, "tp-cp-dp-pp"), "--use-tp-pp-dp-mapping");
    add_if(plan_.tp > 1 && plan_.sequence_parallel, "--sequence-parallel");
    add_if(plan_.tp > 1 && plan_.tp_overlap, "--tp-comm-overlap");
    add_if(plan_.cp > 1, "--cp-comm-type",
           std::array{"p2p", "all_gather", "a2a"}[static_cast<size_t>(plan_.cp_exchange)]);
  }

  /// The letters of a hybrid model's layers, with a bar between chunks.
  std::string hybrid_pattern(const std::vector<int>& chunks) const {
    const std::map<Mixer, char> letters = {{Mixer::StateSpace, 'M'}, {Mixer::Linear, 'G'}};
    std::vector<std::string> parts;
    for (int layer = 0; const int count : chunks) {
      std::generate_n(std::back_inserter(parts.emplace_back()), count, [&] {
        const auto [mixer, mlp] = kind_of_layer(model_, layer++);
        return mixer != Mixer::None          ? (letters.contains(mixer) ? letters.at(mixer) : '*')
               : mlp == FeedForward::Experts ? 'E'
                                             : '-';
      });
    }
    return join(parts, "|");
  }

  void add_stages() {
    const std::vector<int> chunks = layers_of_each_chunk(model_, plan_);
    if (is_hybrid()) {
      add("--hybrid-layer-pattern", hybrid_pattern(chunks));
      add("--spec", "megatron.core.models.hybrid.hybrid_layer_specs", "hybrid_stack_spec");
    } else if (std::ranges::count(chunks, chunks.front()) == std::ssize(chunks)) {
      add_if(plan_.virtual_stages > 1, "--num-layers-per-virtual-pipeline-stage", chunks.front());
    } else {
      std::vector<std::string> parts;
      std::ranges::transform(chunks, std::back_inserter(parts), [](int layers) {
        return layers > 3 ? fmt::format("t*{}", layers) : std::string(layers, 't');
      });
      add("--pipeline-model-parallel-layout",
          "E" + join(parts, "|") + std::string(model_.mtp_layers, 'm') + "L");
    }
    add_if(plan_.virtual_stages > 1 && !plan_.pp_overlap, "--no-overlap-p2p-communication");
  }

  void add_sharding() {
    const int holders = plan_.cp * *plan_.dp;
    const bool uses_fsdp = plan_.zero > 1 && holders > 1;
    add_if(plan_.zero > 0, "--use-distributed-optimizer");
    if (uses_fsdp) {
      add("--use-megatron-fsdp");
      add("--data-parallel-sharding-strategy", plan_.zero == 2 ? "optim_grads" : "optim_grads_params");
      add("--ckpt-format", "fsdp_dtensor");
    }
    add_if(plan_.zero > 0 && plan_.shard_group.value_or(holders) < holders,
           "--num-distributed-optimizer-instances", holders / plan_.shard_group.value_or(1));
    add_if(plan_.dp_overlap, "--overlap-grad-reduce");
    add_if(plan_.dp_overlap && plan_.zero > 0, "--overlap-param-gather");
    if (plan_.bucket && plan_.dp_overlap) {
      add("--ddp-bucket-size",
          std::llround(std::max(1.0, *plan_.bucket / element_size(training_.gradient_precision))));
    }
    add_if(plan_.offload_optimizer, "--optimizer-cpu-offload");
    add_if(plan_.offload_layers > 0, "--cpu-offloading-num-layers", plan_.offload_layers);
  }

  void add_recomputation() {
    add_if(plan_.recompute != workloads::Recompute::None, "--recompute-granularity",
           name_of(plan_.recompute));
    if (plan_.recompute == workloads::Recompute::Full) {
      add("--recompute-method", plan_.recompute_layers ? "block" : "uniform");
      add("--recompute-num-layers", plan_.recompute_layers.value_or(1));
    } else if (plan_.recompute == workloads::Recompute::Selective &&
               (plan_.recompute_modules || model_.latent_attention)) {
      using workloads::Module;
      add("--recompute-modules");
      for (const Module module :
           plan_.recompute_modules.value_or(std::vector{Module::CoreAttention, Module::LatentExpansion})) {
        groups_.back().arguments.back().push_back(name_of(module));
      }
    }
  }

  void add_dispatch() {
    using enum workloads::ExpertDispatch;
    if (model_.experts == 0) {
      return;
    }
    const bool is_flex =
        plan_.ep > 1 && (plan_.expert_dispatch == DeepEp || plan_.expert_dispatch == HybridEp);
    add("--moe-token-dispatcher-type", is_flex                              ? "flex"
                                       : plan_.expert_dispatch == AllGather ? "allgather"
                                                                            : "alltoall");
    add_if(is_flex, "--moe-flex-dispatcher-backend", plan_.expert_dispatch == DeepEp ? "deepep" : "hybridep");
    add_if(is_flex, "--moe-router-dtype", "fp32");
    add_if(is_flex && plan_.dispatch_sms, "--moe-flex-dispatcher-num-sms", plan_.dispatch_sms.value_or(0));
    add_if(plan_.ep > 1 && plan_.overlaps_experts(), "--overlap-moe-expert-parallel-comm");
    add_if(training_.capacity_factor.has_value(), "--moe-expert-capacity-factor",
           training_.capacity_factor.value_or(0));
    add_if(training_.capacity_factor.has_value(), "--moe-pad-expert-input-to-capacity");
  }

  void add_training() {
    const bool is_flash = training_.attention == workloads::AttentionKernel::Flash;
    constexpr double trial_steps = 50;
    add("--seq-length", training_.seq_len);
    add("--micro-batch-size", plan_.micro_batch);
    add("--global-batch-size", training_.global_batch);
    add("--train-iters",
        fmt::format("{:.0f}", training_.tokens ? std::ceil(*training_.tokens / training_.tokens_per_step())
                                               : trial_steps));
    add_if(!is_flash, "--attention-backend", "unfused");
    add("--hidden-dropout", training_.dropout.value_or(!is_flash) ? "0.1" : "0.0");
    add("--attention-dropout", training_.dropout.value_or(!is_flash) ? "0.1" : "0.0");
    add_if(training_.fused_loss.value_or(is_flash), "--cross-entropy-loss-fusion");
    add_if(training_.cuda_graphs, "--cuda-graph-impl", "transformer_engine");
  }

  void add_arithmetic() {
    using enum Precision;
    const Precision precision = training_.precision;
    add_if(precision != Fp32, precision == Fp16 ? "--fp16" : "--bf16");
    add_if(precision == Fp16 && training_.gradient_precision == Fp32, "--accumulate-allreduce-grads-in-fp32");
    add_if(precision != Fp16 && precision != Fp32 && training_.gradient_precision != Fp32,
           "--grad-reduce-in-bf16");
    add_if(precision == Fp8, "--fp8-format",
           training_.scaling == workloads::Scaling::Tensor ? "hybrid" : "e4m3");
    add_if(precision == Fp8, "--fp8-recipe",
           std::array{"tensorwise", "blockwise", "mxfp8"}[static_cast<size_t>(training_.scaling)]);
    add_if(precision == Fp4, "--fp4-format", "e2m1");
    add_if(
        is_narrow_float(precision) && training_.narrow_weights && plan_.zero > 0 && !plan_.offload_optimizer,
        precision == Fp8 ? "--fp8-param-gather" : "--fp4-param-gather");
    const bool narrows_moments = training_.moment_precision != Fp32 && plan_.zero > 0;
    add_if(narrows_moments || plan_.offload_optimizer, "--use-precision-aware-optimizer");
    add_if(narrows_moments, "--exp-avg-dtype", name_of(training_.moment_precision));
    add_if(narrows_moments, "--exp-avg-sq-dtype", name_of(training_.moment_precision));
  }

  const workloads::Model& model_;
  const workloads::Plan& plan_;
  const workloads::Training& training_;
  const platforms::Cluster& cluster_;
  std::vector<Group> groups_;
};

}  // namespace

std::string write_megatron(const Scenario& scenario, Draft& read_back) {
  const MegatronWriter writer(scenario);
  const auto place_of = [](const std::string& flag, const std::string&) { return flag; };
  read_megatron(megatron_arguments(writer.words(), {}, "the arguments", place_of, read_back.warnings),
                read_back);
  return writer.script();
}

}  // namespace lockstep::analysis
