#include "workloads/model/model.hpp"

#include <fmt/core.h>

namespace lockstep::workloads {
namespace {

// Far above any real model, and low enough that products of two dimensions and a batch stay within 64 bits.
constexpr int most_layers = 4096;
constexpr int most_heads = 1 << 14;
constexpr int widest_head = 1 << 14;
constexpr int widest = 1 << 22;
constexpr int most_tokens = 1 << 26;
constexpr int most_experts = 1 << 20;

void describe_dimensions(Keys& keys, Model& model) {
  keys.require("layers", model.layers, "Transformer layers", between(1, most_layers));
  keys.require("hidden", model.hidden, "Width of the hidden state", between(1, widest));
  keys.require("heads", model.heads, "Attention heads", between(1, most_heads));
  keys.optional("kv_heads", model.kv_heads,
                "Key/value heads, fewer in grouped-query attention; `heads` if absent",
                between(1, most_heads));
  keys.optional("head_dim", model.head_dim, "Width of a head's queries and keys; hidden / heads if absent",
                between(1, widest_head));
  keys.optional("ffn", model.ffn, "Inner width of the MLP, or of one expert; 4 × hidden if absent",
                between(1, 4 * widest));
  keys.require("vocab", model.vocab, "Tokens in the vocabulary", between(1, most_tokens));
  keys.add("mlp", model.mlp, Mlp::Gelu, "Two matrices, or three for any gated MLP (SwiGLU, GeGLU)");
  keys.add("tied_embeddings", model.tied_embeddings, false, "The output head reuses the embedding's weights");
}

void describe_experts(Keys& keys, Model& model) {
  keys.add("experts", model.experts, 0, "Routed experts in a layer; 0 for a dense model",
           between(0, most_experts));
  keys.add("top_k", model.top_k, 0, "Experts to which each token is routed", between(0, most_experts));
  keys.add("shared_ffn", model.shared_ffn, 0, "Summed width of the shared experts, which see every token",
           between(0, 4 * widest));
  keys.add("dense_layers", model.dense_layers, 0, "Leading layers that have one MLP in place of experts",
           between(0, most_layers));
  keys.optional("dense_ffn", model.dense_ffn, "Inner width of those layers' MLP; `ffn` if absent",
                between(1, 4 * widest));
}

void describe_details(Keys& keys, Model& model) {
  keys.optional("latent_attention", model.latent_attention, "Multi-head latent attention, as in DeepSeek-V3");
  keys.add("window", model.window, 0, "Keys that a query sees under a sliding window; 0 for all",
           between(0, 1 << 30));
  keys.add("full_attention_every", model.full_attention_every, 0,
           "Every n-th layer has no window; 0 if all have it", between(0, most_layers));
  keys.optional("rotary", model.rotary,
                "Rotary position embeddings; if absent, a gated MLP implies them, as in Llama and its kin");
  keys.add("learned_positions", model.learned_positions, 0, "Rows of a learned position embedding",
           between(0, most_tokens));
  keys.add("biases", model.biases, Biases::None, "Which linear layers add a bias");
  keys.add("norms_per_layer", model.norms_per_layer, 2,
           "1 if attention and MLP share a norm; 4 if each is also followed by one", between(1, 4));
  keys.add("norm_biases", model.norm_biases, false, "Norms add a bias, as LayerNorm does");
  keys.add("qk_norm", model.qk_norm, false, "Each head's queries and keys are normalised");
}

void check_attention(const Model& model, Problems& problems) {
  if (model.heads % *model.kv_heads != 0) {
    problems.add("model.kv_heads",
                 fmt::format("{} does not divide the {} heads; each must serve the same number",
                             *model.kv_heads, model.heads));
  }
  if (model.full_attention_every > 0 && model.window == 0) {
    problems.add("model.full_attention_every",
                 fmt::format("{} needs model.window; set that, or remove this", model.full_attention_every));
  }
  if (!model.latent_attention) {
    return;
  }
  if (model.latent_attention->rotary_dim > *model.head_dim) {
    problems.add("model.latent_attention.rotary_dim",
                 fmt::format("{} is more than model.head_dim {}, which includes it; raise model.head_dim",
                             model.latent_attention->rotary_dim, *model.head_dim));
  }
  if (*model.kv_heads != model.heads) {
    problems.add("model.kv_heads",
                 fmt::format("{} does not apply to latent attention, which has keys for all "
                             "{} heads; remove it",
                             *model.kv_heads, model.heads));
  }
}

void check_experts(const Model& model, Problems& problems) {
  const auto needs_experts = [&](const char* key, int value) {
    if (model.experts == 0 && value > 0) {
      problems.add(
          key,
          fmt::format("{} applies only to a mixture of experts; set model.experts, or remove this", value));
    }
  };
  needs_experts("model.top_k", model.top_k);
  needs_experts("model.shared_ffn", model.shared_ffn);
  needs_experts("model.dense_layers", model.dense_layers);
  if (model.experts > 0 && (model.top_k < 1 || model.top_k > model.experts)) {
    problems.add("model.top_k",
                 fmt::format("{} must be from 1 to the {} experts", model.top_k, model.experts));
  }
  if (model.dense_ffn && model.dense_layers == 0) {
    problems.add(
        "model.dense_ffn",
        fmt::format("{} applies only to leading dense layers; set model.dense_layers, or use model.ffn",
                    *model.dense_ffn));
  }
  if (model.dense_layers > model.layers) {
    problems.add("model.dense_layers", fmt::format("{} is more than the model's {} layers; lower it",
                                                   model.dense_layers, model.layers));
  }
}

}  // namespace

void describe(Keys& keys, LatentAttention& attention) {
  keys.add("query_rank", attention.query_rank, 0, "Width of the queries' latent; 0 if they have none",
           between(0, widest));
  keys.require("kv_rank", attention.kv_rank, "Width of the latent that keys and values share",
               between(1, widest));
  keys.require("rotary_dim", attention.rotary_dim,
               "The part of `head_dim` that is rotary, and bypasses the latent", between(0, widest_head));
  keys.require("value_dim", attention.value_dim, "Width of a head's values", between(1, widest_head));
}

void describe(Keys& keys, Model& model) {
  keys.optional("name", model.name, "For people; it changes no result");
  keys.optional("description", model.description, "One line about the model");
  describe_dimensions(keys, model);
  describe_experts(keys, model);
  describe_details(keys, model);
}

void resolve(Model& model, Problems& problems) {
  const int even_share = model.hidden / model.heads;
  if (!model.head_dim && (model.hidden % model.heads != 0 || even_share > widest_head)) {
    problems.add("model.head_dim",
                 fmt::format("does not follow from hidden {} and {} heads; give it, or change one of them",
                             model.hidden, model.heads));
  }
  model.kv_heads = model.kv_heads.value_or(model.heads);
  model.head_dim = model.head_dim.value_or(even_share);
  model.ffn = model.ffn.value_or(4 * model.hidden);
  model.rotary = model.rotary.value_or(model.mlp == Mlp::Swiglu);
  check_attention(model, problems);
  check_experts(model, problems);
}

}  // namespace lockstep::workloads
