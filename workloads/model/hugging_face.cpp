// Keys that a config leaves out take the defaults of its class in the transformers library.
#include "workloads/model/hugging_face.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "common/text.hpp"
#include "workloads/model/hugging_face_config.hpp"
#include "workloads/model/model.hpp"

namespace lockstep::workloads {
namespace {

using Config = HuggingFaceConfig;

/// The keys that most architectures share.
Model common(const Config& config, Mlp mlp, bool tied_by_default) {
  return {.layers = config.count("num_hidden_layers"),
          .hidden = config.count("hidden_size"),
          .heads = config.count("num_attention_heads"),
          .kv_heads = config.optional("num_key_value_heads"),
          .head_dim = config.optional("head_dim"),
          .ffn = config.count("intermediate_size"),
          .vocab = config.count("vocab_size"),
          .mlp = mlp,
          .tied_embeddings = config.flag("tie_word_embeddings", tied_by_default),
          .rotary = true};
}

/// Newer configs list every layer's kind of attention, and that list overrides the architecture's rule.
void set_window(Model& model, const Config& config, int window, int full_attention_every) {
  const Json& kinds = config.list("layer_types");
  if (!kinds.empty()) {
    const auto first_full = std::find(kinds.begin(), kinds.end(), "full_attention");
    full_attention_every = first_full == kinds.end() ? 0 : static_cast<int>(first_full - kinds.begin()) + 1;
  }
  for (int layer = 0; layer < std::ssize(kinds); ++layer) {
    const bool full = full_attention_every > 0 && (layer + 1) % full_attention_every == 0;
    if (kinds[layer] != (full ? "full_attention" : "sliding_attention")) {
      config.refuse_variant("layer_types");
    }
  }
  if (window > 0 && full_attention_every != 1) {
    model.window = window;
    model.full_attention_every = full_attention_every;
  }
}

/// `intermediate_size` is then the width of the leading dense layers.
void set_narrow_experts(Model& model, const Config& config, int experts, int dense_layers) {
  model.experts = experts;
  model.top_k = config.count("num_experts_per_tok");
  model.dense_layers = dense_layers;
  model.dense_ffn = dense_layers > 0 ? model.ffn : std::nullopt;
  model.ffn = config.count("moe_intermediate_size");
}

Model llama(const Config& config) {
  Model model = common(config, Mlp::Swiglu, false);
  if (config.flag("attention_bias", false)) {
    model.biases = config.flag("mlp_bias", false) ? Biases::All : Biases::Qkv;
  }
  return model;
}

Model mistral(const Config& config) {
  Model model = llama(config);
  set_window(model, config, config.count("sliding_window", 0), 0);
  return model;
}

Model mixtral(const Config& config) {
  Model model = mistral(config);
  model.experts = config.count("num_local_experts");
  model.top_k = config.count("num_experts_per_tok");
  return model;
}

Model qwen(const Config& config) {
  Model model = llama(config);
  // The window applies from this layer on.
  const int first_windowed = config.count("max_window_layers", 28);
  if (config.flag("use_sliding_window", false) && first_windowed < model.layers) {
    if (first_windowed > 0) {
      config.refuse_variant("max_window_layers");
    }
    set_window(model, config, config.count("sliding_window", 0), 0);
  }
  return model;
}

Model qwen2(const Config& config) {
  Model model = qwen(config);
  model.biases = Biases::Qkv;
  return model;
}

Model qwen3(const Config& config) {
  Model model = qwen(config);
  model.qk_norm = true;
  return model;
}

Model with_qwen_experts(Model model, const Config& config) {
  if (config.count("decoder_sparse_step", 1) != 1) {
    config.refuse_variant("decoder_sparse_step");
  }
  const Json& dense = config.list("mlp_only_layers");
  for (size_t layer = 0; layer < dense.size(); ++layer) {
    if (dense[layer] != layer) {
      config.refuse_variant("mlp_only_layers");
    }
  }
  const int experts = config.count("num_experts", config.optional("num_local_experts"));
  set_narrow_experts(model, config, experts, static_cast<int>(dense.size()));
  model.shared_ffn = config.count("shared_expert_intermediate_size", 0);
  return model;
}

Model qwen2_moe(const Config& config) {
  return with_qwen_experts(qwen2(config), config);
}

Model qwen3_moe(const Config& config) {
  return with_qwen_experts(qwen3(config), config);
}

/// Sums and products of a config's numbers, which may be too large for an int.
int saturated(double value) {
  return static_cast<int>(std::clamp<double>(value, 0, std::numeric_limits<int>::max()));
}

Model deepseek(const Config& config) {
  if (config.count("moe_layer_freq", 1) != 1) {
    config.refuse_variant("moe_layer_freq");
  }
  Model model = common(config, Mlp::Swiglu, false);
  set_narrow_experts(model, config, config.count("n_routed_experts"), config.count("first_k_dense_replace"));
  model.shared_ffn = saturated(1.0 * config.count("n_shared_experts", 0) * *model.ffn);
  model.latent_attention = LatentAttention{.query_rank = config.count("q_lora_rank", 0),
                                           .kv_rank = config.count("kv_lora_rank"),
                                           .rotary_dim = config.count("qk_rope_head_dim"),
                                           .value_dim = config.count("v_head_dim")};
  model.head_dim = saturated(1.0 * config.count("qk_nope_head_dim") + model.latent_attention->rotary_dim);
  model.kv_heads = model.heads;
  return model;
}

Model gemma(const Config& config) {
  Model model = common(config, Mlp::Swiglu, true);
  model.head_dim = config.count("head_dim", 256);
  return model;
}

Model gemma2(const Config& config) {
  Model model = gemma(config);
  model.norms_per_layer = 4;
  set_window(model, config, config.count("sliding_window", 4096), 2);
  return model;
}

/// Google's configs give only what differs from the library's defaults.
Model gemma3(const Config& config) {
  Model model = {.layers = config.count("num_hidden_layers"),
                 .hidden = config.count("hidden_size"),
                 .heads = config.count("num_attention_heads", 8),
                 .kv_heads = config.count("num_key_value_heads", 4),
                 .head_dim = config.count("head_dim", 256),
                 .ffn = config.count("intermediate_size"),
                 .vocab = config.count("vocab_size", 262'208),
                 .mlp = Mlp::Swiglu,
                 .tied_embeddings = config.flag("tie_word_embeddings", true),
                 .norms_per_layer = 4,
                 .qk_norm = true};
  set_window(model, config, config.count("sliding_window", 4096), config.count("sliding_window_pattern", 6));
  return model;
}

Model gpt2(const Config& config) {
  return {.layers = config.count("n_layer"),
          .hidden = config.count("n_embd"),
          .heads = config.count("n_head"),
          .ffn = config.optional("n_inner"),
          .vocab = config.count("vocab_size"),
          .tied_embeddings = config.flag("tie_word_embeddings", true),
          .learned_positions = config.count("n_positions"),
          .biases = Biases::All,
          .norm_biases = true};
}

Model gpt_neox(const Config& config) {
  Model model = common(config, Mlp::Gelu, false);
  model.biases = Biases::All;
  model.norm_biases = true;
  return model;
}

Model phi(const Config& config) {
  Model model = gpt_neox(config);
  model.norms_per_layer = 1;
  model.qk_norm = config.flag("qk_layernorm", false);
  return model;
}

Model mpt(const Config& config) {
  const Config attention = config.section("attn_config");
  const Config mlp = config.section("ffn_config", &config);
  const bool biased = !config.flag("no_bias", true);
  Model model = {.layers = config.count("n_layers"),
                 .hidden = config.count("d_model"),
                 .heads = config.count("n_heads"),
                 .vocab = config.count("vocab_size"),
                 .tied_embeddings = config.flag("tie_word_embeddings", true),
                 .rotary = attention.flag("rope", false),
                 .biases = biased ? Biases::All : Biases::None,
                 .norm_biases = biased};
  model.ffn = mlp.count("ffn_hidden_size", saturated(config.number("expansion_ratio", 4) * model.hidden));
  if (config.flag("learned_pos_emb", true) && !attention.flag("alibi", true) && !*model.rotary) {
    model.learned_positions = config.count("max_seq_len");
  }

  const std::string heads = attention.word("attn_type", "multihead_attention");
  if (heads == "multiquery_attention" || heads == "grouped_query_attention") {
    model.kv_heads = attention.count("kv_n_heads", 1);
  } else if (heads != "multihead_attention") {
    attention.refuse_variant("attn_type");
  }
  const std::string kind = mlp.word("ffn_type", "mptmlp");
  if (kind == "mptglu") {
    model.mlp = Mlp::Swiglu;
  } else if (kind != "mptmlp" && kind != "te_ln_mlp") {
    mlp.refuse_variant("ffn_type");
  }
  return model;
}

Model falcon(const Config& config) {
  Model model = {.layers = config.count("num_hidden_layers", config.optional("n_layer")),
                 .hidden = config.count("hidden_size"),
                 .heads = config.count("num_attention_heads", config.optional("n_head")),
                 .ffn = config.optional("ffn_hidden_size"),
                 .vocab = config.count("vocab_size"),
                 .tied_embeddings = config.flag("tie_word_embeddings", true),
                 .rotary = !config.flag("alibi", false),
                 .biases = config.flag("bias", false) ? Biases::All : Biases::None,
                 .norm_biases = true};
  const bool newer = config.flag("new_decoder_architecture", false);
  if (newer) {
    model.kv_heads = config.optional("num_kv_heads");
  } else if (config.flag("multi_query", true)) {
    model.kv_heads = 1;
  }
  if (config.flag("parallel_attn", true)) {
    model.norms_per_layer = config.count("num_ln_in_parallel_attn", newer ? 2 : 1);
  }
  return model;
}

struct Architecture {
  const char* model_type;
  Model (*read)(const Config&);
};

constexpr std::array<Architecture, 24> architectures = {{
    {"deepseek_v2", deepseek},
    {"deepseek_v3", deepseek},
    {"falcon", falcon},
    {"gemma", gemma},
    {"gemma2", gemma2},
    {"gemma3", gemma3},
    {"gpt2", gpt2},
    {"gpt_neox", gpt_neox},
    {"kimi_k2", deepseek},
    {"llama", llama},
    {"ministral", mistral},
    {"mistral", mistral},
    {"mixtral", mixtral},
    {"mpt", mpt},
    {"phi", phi},
    {"phi3", mistral},
    {"qwen2", qwen2},
    {"qwen2_5_vl", qwen2},
    {"qwen2_moe", qwen2_moe},
    {"qwen2_vl", qwen2},
    {"qwen3", qwen3},
    {"qwen3_moe", qwen3_moe},
    {"qwen3_vl", qwen3},
    {"qwen3_vl_moe", qwen3_moe},
}};

Model read_model(const Config& config) {
  const std::string type = config.word("model_type", "");
  std::vector<std::string> known;
  for (const Architecture& architecture : architectures) {
    // The text half of a multimodal model has a type of its own, such as "gemma3_text".
    if (type == architecture.model_type || type == architecture.model_type + std::string("_text")) {
      Model model = architecture.read(config);
      model.name = type;
      return model;
    }
    known.emplace_back(architecture.model_type);
  }
  const Json& classes = config.list("architectures");
  config.refuse("model_type",
                fmt::format("names no architecture that Lockstep understands{}. It reads {}. "
                            "Describe any other model by its keys (layers, hidden, heads, ...)",
                            classes.empty() ? "" : fmt::format(" ({})", brief(classes[0])), join(known)));
}

}  // namespace

bool is_hugging_face_config(const Json& json) {
  return json.is_object() &&
         (json.contains("model_type") || json.contains("architectures") || json.contains("text_config"));
}

Json model_from_hugging_face(const Json& config, const std::string& source) {
  const Config whole(config, source);
  Model model =
      read_model(whole.find("text_config") != nullptr ? whole.section("text_config", &whole) : whole);
  if (whole.find("vision_config") != nullptr) {
    model.description = "The text model alone, without the vision encoder";
  }
  Json keys = Json::object();
  write_keys(model, keys);
  return keys;
}

}  // namespace lockstep::workloads
