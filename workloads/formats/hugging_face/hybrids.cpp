// Models in which most layers carry a state from token to token, instead of attending to all of them.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "workloads/formats/hugging_face/architectures.hpp"

namespace lockstep::workloads::architectures {
namespace {

/// Older configs spell the layers as letters, and newer ones as a list of names.
std::vector<LayerKind> nemotron_layers(const Config& config) {
  struct Spelling {
    const char* letter;
    const char* name;
    const char* newer_name;
    LayerKind kind;
  };
  constexpr std::array spellings = {
      Spelling{"M", "mamba", "linear_attention", {Mixer::StateSpace, FeedForward::None}},
      Spelling{"*", "attention", "full_attention", {Mixer::Attention, FeedForward::None}},
      Spelling{"-", "mlp", "mlp", {Mixer::None, FeedForward::Dense}},
      Spelling{"E", "moe", "moe", {Mixer::None, FeedForward::Experts}}};
  const char* key = config.list("layer_types").empty() ? "layers_block_type" : "layer_types";
  Json words = config.list(key);
  if (words.empty()) {
    key = "hybrid_override_pattern";
    for (const char letter : config.word(key, "")) {
      words.push_back(std::string(1, letter));
    }
  }
  std::vector<LayerKind> kinds;
  for (const Json& word : words) {
    const auto* spelling = std::ranges::find_if(spellings, [&](const Spelling& each) {
      return word == each.letter || word == each.name || word == each.newer_name;
    });
    if (spelling == spellings.end()) {
      config.refuse_variant(key);
    }
    kinds.push_back(spelling->kind);
  }
  if (kinds.empty()) {
    config.refuse_variant(key);
  }
  return kinds;
}

}  // namespace

Model qwen3_5(const Config& config) {
  Model model = llama(config);
  model.qk_norm = model.attention_gate = true;
  model.linear_attention = {.key_heads = config.count("linear_num_key_heads"),
                            .value_heads = config.count("linear_num_value_heads"),
                            .key_dim = config.count("linear_key_head_dim"),
                            .value_dim = config.count("linear_value_head_dim"),
                            .convolution = config.count("linear_conv_kernel_dim")};
  set_mixers(model, config, 0, full_every(config.count("full_attention_interval"), Mixer::Linear));
  if (!model.mixers) {
    model.linear_attention.reset();
  }
  return model;
}

Model qwen3_next(const Config& config) {
  return with_qwen_experts(qwen3_5(config), config);
}

/// Each of its layers is only a mixer or only an MLP.
Model nemotron_h(const Config& config) {
  if (config.count("moe_latent_size", 0) > 0) {
    config.refuse_variant("moe_latent_size");
  }
  const std::vector<LayerKind> kinds = nemotron_layers(config);
  Model model = {.layers = static_cast<int>(kinds.size()),
                 .hidden = config.count("hidden_size"),
                 .heads = config.count("num_attention_heads"),
                 .kv_heads = config.optional("num_key_value_heads"),
                 .head_dim = config.count("attention_head_dim", config.optional("head_dim")),
                 .ffn = config.count("intermediate_size"),
                 .vocab = config.count("vocab_size"),
                 .tied_embeddings = config.flag("tie_word_embeddings", false),
                 .rotary = false,
                 .mixers = std::vector<Mixer>{}};
  for (const LayerKind& kind : kinds) {
    model.mixers->push_back(kind.mixer);
  }
  if (count_layers(model, Mixer::StateSpace) > 0) {
    model.state_space = {.heads = config.count("mamba_num_heads"),
                         .head_dim = config.count("mamba_head_dim"),
                         .state = config.count("ssm_state_size"),
                         .groups = config.count("n_groups"),
                         .convolution = config.count("conv_kernel")};
  }
  set_experts(model, config.count("n_routed_experts"), config.count("num_experts_per_tok"),
              config.count("moe_intermediate_size"), [&](int layer) { return kinds[layer].feed_forward; });
  model.shared_ffn = model.experts > 0 ? config.count("moe_shared_expert_intermediate_size") : 0;
  return model;
}

}  // namespace lockstep::workloads::architectures
