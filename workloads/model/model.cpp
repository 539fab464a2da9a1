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
  keys.require("layers", model.layers, "The number of transformer layers (Megatron's `--num-layers`)",
               between(1, most_layers));
  keys.require("hidden", model.hidden, "The width of the hidden state (Megatron's `--hidden-size`)",
               between(1, widest));
  keys.require("heads", model.heads, "The number of attention heads (Megatron's `--num-attention-heads`)",
               between(1, most_heads));
  keys.optional("kv_heads", model.kv_heads,
                "The number of key/value heads, which is less than `heads` in grouped-query attention "
                "(Megatron's `--num-query-groups`). The default is `heads`",
                between(1, most_heads));
  keys.optional("head_dim", model.head_dim,
                "The width of each head's queries and keys (Megatron's `--kv-channels`). The default is "
                "`hidden` / `heads`",
                between(1, widest_head));
  keys.optional("ffn", model.ffn,
                "The inner width of the MLP (Megatron's `--ffn-hidden-size`), or of each expert in a mixture "
                "of experts (`--moe-ffn-hidden-size`). The default is 4 × `hidden`",
                between(1, 4 * widest));
  keys.require("vocab", model.vocab, "The number of tokens in the vocabulary (Megatron's `--vocab-size`)",
               between(1, most_tokens));
  keys.add("mlp", model.mlp, Mlp::Gelu,
           "The kind of MLP. `gelu` has two weight matrices. `swiglu` has three, and stands for any gated "
           "MLP, including GeGLU (Megatron's `--swiglu`)");
  keys.add("tied_embeddings", model.tied_embeddings, false,
           "The output layer shares its weights with the input embedding (the opposite of Megatron's "
           "`--untie-embeddings-and-output-weights`)");
}

void describe_experts(Keys& keys, Model& model) {
  keys.add("experts", model.experts, 0,
           "The number of routed experts in each layer, or 0 for a dense model (Megatron's `--num-experts`)",
           between(0, most_experts));
  keys.add("top_k", model.top_k, 0,
           "The number of experts that each token is routed to (Megatron's `--moe-router-topk`)",
           between(0, most_experts));
  keys.add("shared_ffn", model.shared_ffn, 0,
           "The total inner width of the shared experts, which process every token (Megatron's "
           "`--moe-shared-expert-intermediate-size`)",
           between(0, 4 * widest));
  keys.add("dense_layers", model.dense_layers, 0,
           "The number of layers at the start of the model that have an ordinary MLP instead of experts (the "
           "leading zeros in Megatron's `--moe-layer-freq`)",
           between(0, most_layers));
  keys.optional("dense_ffn", model.dense_ffn,
                "The inner width of the MLP in the `dense_layers`. The default is `ffn`",
                between(1, 4 * widest));
}

void describe_details(Keys& keys, Model& model) {
  keys.optional(
      "latent_attention", model.latent_attention,
      "Use multi-head latent attention, as DeepSeek-V3 does (Megatron's `--multi-latent-attention`)");
  keys.add("window", model.window, 0,
           "The number of tokens that each query attends to in sliding-window attention, or 0 for no window "
           "(Megatron's `--window-size`)",
           between(0, 1 << 30));
  keys.add("full_attention_every", model.full_attention_every, 0,
           "If this is n, every n-th layer attends to the whole sequence instead of the window. If it is 0, "
           "every layer uses the window (Megatron's `--window-attn-skip-freq`)",
           between(0, most_layers));
  keys.optional("rotary", model.rotary,
                "Use rotary position embeddings (Megatron's `--position-embedding-type rope`). By default a "
                "model uses them if its `mlp` is `swiglu`, as Llama does");
  keys.add("learned_positions", model.learned_positions, 0,
           "The number of positions in a learned position embedding, or 0 if the model has none (Megatron's "
           "`--max-position-embeddings`)",
           between(0, most_tokens));
  keys.add("biases", model.biases, Biases::None,
           "Which linear layers add a bias: none of them (Megatron's `--disable-bias-linear`), only the "
           "query, key and value projections (`--add-qkv-bias`), or all of them");
  keys.add("norms_per_layer", model.norms_per_layer, 2,
           "The number of normalisations in each layer. Use 1 if attention and the MLP share one, and 4 if "
           "each has one before it and one after it",
           between(1, 4));
  keys.add(
      "norm_biases", model.norm_biases, false,
      "Each normalisation adds a bias. LayerNorm does and RMSNorm does not (Megatron's `--normalization`)");
  keys.add("qk_norm", model.qk_norm, false,
           "Normalise the queries and keys of each head (Megatron's `--qk-layernorm`)");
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
  keys.add("query_rank", attention.query_rank, 0,
           "The width that queries are compressed to, or 0 if they are not compressed (Megatron's "
           "`--q-lora-rank`)",
           between(0, widest));
  keys.require("kv_rank", attention.kv_rank,
               "The width that keys and values are compressed to together (Megatron's `--kv-lora-rank`)",
               between(1, widest));
  keys.require("rotary_dim", attention.rotary_dim,
               "How much of `head_dim` carries the rotary position embedding. This part of a key is not "
               "compressed (Megatron's `--qk-pos-emb-head-dim`)",
               between(0, widest_head));
  keys.require("value_dim", attention.value_dim,
               "The width of each head's values (Megatron's `--v-head-dim`)", between(1, widest_head));
}

void describe(Keys& keys, Model& model) {
  keys.optional("name", model.name, "A name for the model. It does not change the result");
  keys.optional("description", model.description, "A one-line description of the model");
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
