// Mixtures of experts whose layers all have attention.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "workloads/formats/hugging_face/architectures.hpp"

namespace lockstep::workloads::architectures {
namespace {

FeedForward experts_if(bool condition) {
  return condition ? FeedForward::Experts : FeedForward::Dense;
}

Model with_deepseek_experts(Model model, const Config& config) {
  const int first = config.count("first_k_dense_replace");
  const int step = std::max(1, config.count("moe_layer_freq", 1));
  set_experts(model, config.count("n_routed_experts"), config.count("num_experts_per_tok"),
              config.count("moe_intermediate_size"),
              [&](int layer) { return experts_if(layer >= first && layer % step == 0); });
  if (model.experts > 0) {
    model.shared_ffn = saturated(1.0 * config.count("n_shared_experts", 0) * *model.ffn);
    model.expert_groups = config.count("n_group", 1);
    model.top_groups = model.expert_groups > 1 ? config.optional("topk_group") : std::nullopt;
  }
  return model;
}

}  // namespace

Model mixtral(const Config& config) {
  Model model = mistral(config);
  model.experts = config.count("num_local_experts");
  model.top_k = config.count("num_experts_per_tok");
  return model;
}

Model phimoe(const Config& config) {
  Model model = mixtral(config);
  model.norm_biases = true;
  model.output_bias = config.flag("lm_head_bias", false);
  return model;
}

Model minimax_m2(const Config& config) {
  Model model = mixtral(config);
  model.qk_norm = model.qk_norm_across_heads = true;
  return model;
}

Model dbrx(const Config& config) {
  const Config mlp = config.section("ffn_config", &config);
  return {.layers = config.count("n_layers"),
          .hidden = config.count("d_model"),
          .heads = config.count("n_heads"),
          .kv_heads = config.section("attn_config", &config).count("kv_n_heads"),
          .ffn = mlp.count("ffn_hidden_size"),
          .vocab = config.count("vocab_size"),
          .mlp = Mlp::Swiglu,
          .tied_embeddings = config.flag("tie_word_embeddings", false),
          .experts = mlp.count("moe_num_experts"),
          .top_k = mlp.count("moe_top_k")};
}

Model gpt_oss(const Config& config) {
  Model model = common(config, Mlp::Swiglu);
  set_mixers(model, config, config.count("sliding_window", 0), full_every(2, Mixer::Window));
  model.experts = config.count("num_local_experts");
  model.top_k = config.count("num_experts_per_tok");
  model.biases = Biases::All;
  model.router_bias = model.attention_sinks = true;
  return model;
}

/// Its norm of queries and keys has no weights, and is left out.
Model llama4(const Config& config) {
  Model model = llama(config);
  const bool lists_rope = !config.list("no_rope_layers").empty();
  const auto usual = full_every(config.count("no_rope_layer_interval"), Mixer::Chunked);
  // Despite its name, that list has a 1 for each layer with a rotary embedding. Those are the chunked ones.
  set_mixers(model, config, config.count("attention_chunk_size", 0), [&](int layer) {
    const Json& rotary = config.list("no_rope_layers");
    return !lists_rope                          ? usual(layer)
           : rotary[layer % rotary.size()] == 0 ? Mixer::Attention
                                                : Mixer::Chunked;
  });
  const int width = *model.ffn;
  const int step = std::max(1, config.count("interleave_moe_layer_step"));
  const bool lists_experts = config.find("moe_layers") != nullptr;
  model.ffn = config.count("intermediate_size_mlp");
  set_experts(
      model, config.count("num_local_experts"), config.count("num_experts_per_tok"), width, [&](int layer) {
        return experts_if(lists_experts ? config.lists("moe_layers", layer) : (layer + 1) % step == 0);
      });
  model.shared_ffn = model.experts > 0 ? width : 0;
  return model;
}

Model gemma4(const Config& config) {
  for (const char* key : {"hidden_size_per_layer_input", "num_kv_shared_layers"}) {
    if (config.count(key, 0) > 0) {
      config.refuse_variant(key);
    }
  }
  Model model = gemma3(config);
  const bool values_are_keys = config.flag("attention_k_eq_v", false);
  model.global_attention = {values_are_keys ? config.optional("num_global_key_value_heads") : std::nullopt,
                            config.optional("global_head_dim"), values_are_keys};
  if (config.flag("enable_moe_block", false)) {
    model.shared_ffn = *model.ffn;
    set_experts(model, config.count("num_experts"), config.count("top_k_experts"),
                config.count("moe_intermediate_size"), [](int) { return FeedForward::Experts; });
    // One more before the router, one before the experts, and one after each of the two kinds of MLP.
    model.norms_per_layer += 4;
    model.router_bias = true;
  }
  return model;
}

Model with_qwen_experts(Model model, const Config& config) {
  const int step = std::max(1, config.count("decoder_sparse_step", 1));
  set_experts(model, config.count("num_local_experts", config.optional("num_experts")),
              config.count("num_experts_per_tok"), config.count("moe_intermediate_size"), [&](int layer) {
                return experts_if((layer + 1) % step == 0 && !config.lists("mlp_only_layers", layer));
              });
  model.shared_ffn = model.experts > 0 ? config.count("shared_expert_intermediate_size", 0) : 0;
  model.shared_gate = model.shared_ffn > 0;
  return model;
}

Model qwen2_moe(const Config& config) {
  return with_qwen_experts(qwen2(config), config);
}

Model qwen3_moe(const Config& config) {
  return with_qwen_experts(qwen3(config), config);
}

Model deepseek(const Config& config) {
  Model model = with_deepseek_experts(common(config, Mlp::Swiglu), config);
  model.latent_attention = LatentAttention{.query_rank = config.count("q_lora_rank", 0),
                                           .kv_rank = config.count("kv_lora_rank"),
                                           .rotary_dim = config.count("qk_rope_head_dim"),
                                           .value_dim = config.count("v_head_dim")};
  model.head_dim = saturated(1.0 * config.count("qk_nope_head_dim") + model.latent_attention->rotary_dim);
  model.kv_heads = model.heads;
  return model;
}

Model deepseek_sparse(const Config& config) {
  Model model = deepseek(config);
  model.sparse_attention = {config.count("index_topk"), config.count("index_n_heads"),
                            config.count("index_head_dim")};
  return model;
}

Model glm4_moe(const Config& config) {
  Model model = with_deepseek_experts(common(config, Mlp::Swiglu), config);
  model.head_dim = model.head_dim.value_or(model.hidden / std::max(1, model.heads));
  model.biases = config.flag("attention_bias", false) ? Biases::Qkv : Biases::None;
  model.qk_norm = config.flag("use_qk_norm", false);
  return model;
}

}  // namespace lockstep::workloads::architectures
