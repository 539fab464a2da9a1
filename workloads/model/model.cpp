#include "workloads/model/model.hpp"

#include <algorithm>

#include "workloads/model/model_limits.hpp"

namespace lockstep::workloads {
namespace {

using namespace model_limits;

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
                "The inner width of the ordinary MLPs in a mixture of experts. The default is `ffn`",
                between(1, 4 * widest));
  keys.add("expert_groups", model.expert_groups, 1,
           "The number of equal groups into which the experts are divided for `top_groups` (Megatron's "
           "`--moe-router-num-groups`)",
           between(1, most_experts));
  keys.optional(
      "top_groups", model.top_groups,
      "A token's experts lie in at most this many of the `expert_groups`, which limits the nodes that "
      "it is sent to (Megatron's `--moe-router-group-topk`). By default there is no limit",
      between(1, most_experts));
  keys.add("router_bias", model.router_bias, false, "The router has a learned bias or scale for each expert");
  keys.add(
      "shared_gate", model.shared_gate, false,
      "A learned gate scales the shared experts' output, as in Qwen (Megatron's `--moe-shared-expert-gate`)");
}

void describe_layer_kinds(Keys& keys, Model& model) {
  keys.optional("mixers", model.mixers,
                "How each layer mixes tokens, as a list that repeats, such as [\"linear\", \"linear\", "
                "\"linear\", \"attention\"]. By default `window` and `full_attention_every` decide");
  keys.optional("mlps", model.mlps,
                "What follows the mixer in each layer, as a list that repeats, such as [\"dense\", "
                "\"experts\"]. By default `experts` and `dense_layers` decide");
  keys.optional("linear_attention", model.linear_attention,
                "The dimensions of the `linear` mixers (Gated DeltaNet)");
  keys.optional("state_space", model.state_space, "The dimensions of the `state-space` mixers (Mamba-2)");
  keys.optional("sparse_attention", model.sparse_attention,
                "Let each query attend only to the keys that a small indexer chooses, as DeepSeek-V3.2 does");
  keys.optional("global_attention", model.global_attention,
                "Other heads for the layers that attend to the whole sequence, as Gemma 4 has");
  keys.add("mtp_layers", model.mtp_layers, 0,
           "The number of multi-token prediction layers, which training runs after the `layers` (Megatron's "
           "`--mtp-num-layers`)",
           between(0, 16));
}

void describe_ends(Keys& keys, Model& model) {
  keys.add("embedding_norm", model.embedding_norm, false, "Normalise the embeddings before the first layer");
  keys.add("extra_embeddings", model.extra_embeddings, 0,
           "The number of tokens that have an embedding but are never predicted", between(0, most_tokens));
  keys.optional("outputs", model.outputs,
                "The number of values that the output layer gives for each token: 1 for a reward model, or 0 "
                "for a model without an output layer. The default is `vocab`",
                between(0, most_tokens));
  keys.add("output_bias", model.output_bias, false, "The output layer adds a bias");
  keys.optional(
      "quantization", model.quantization,
      "The format in which the model's checkpoint is saved, such as `fp8` or `int4`. It does not change "
      "the result, but you are warned if the job uses another precision");
}

void describe_details(Keys& keys, Model& model) {
  keys.optional(
      "latent_attention", model.latent_attention,
      "Use multi-head latent attention, as DeepSeek-V3 does (Megatron's `--multi-latent-attention`)");
  keys.add("window", model.window, 0,
           "The number of tokens that each query attends to in sliding-window attention, or the length of a "
           "`chunked` mixer's chunks. Use 0 for no window "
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
           "query, key and value projections (`--add-qkv-bias`), all of them, or those of `attention` with "
           "its output projection");
  keys.add("norms_per_layer", model.norms_per_layer, 2,
           "The number of normalisations in each layer. Use 1 if attention and the MLP share one, and 4 if "
           "each has one before it and one after it. A layer that lacks either half has half as many",
           between(1, 8));
  keys.add(
      "norm_biases", model.norm_biases, false,
      "Each normalisation adds a bias. LayerNorm does and RMSNorm does not (Megatron's `--normalization`)");
  keys.add("qk_norm", model.qk_norm, false,
           "Normalise the queries and keys of each head (Megatron's `--qk-layernorm`)");
  keys.add("qk_norm_across_heads", model.qk_norm_across_heads, false,
           "With `qk_norm`, every head has weights of its own, as in OLMo 2");
  keys.add(
      "attention_gate", model.attention_gate, false,
      "A learned gate scales attention's output, as in Qwen3-Next (Megatron's `--attention-output-gate`)");
  keys.add(
      "attention_sinks", model.attention_sinks, false,
      "Each head has a learned term in its softmax, as in gpt-oss (Megatron's `--softmax-type learnable`)");
}

template <class Matches>
int count_kinds(const Model& model, Matches matches) {
  int count = 0;
  for (int layer = 0; layer < model.layers; ++layer) {
    count += matches(kind_of_layer(model, layer)) ? 1 : 0;
  }
  return count;
}

}  // namespace

void describe(Keys& keys, Model& model) {
  keys.optional("name", model.name, "A name for the model. It does not change the result");
  keys.optional("description", model.description, "A one-line description of the model");
  describe_dimensions(keys, model);
  describe_experts(keys, model);
  describe_details(keys, model);
  describe_layer_kinds(keys, model);
  describe_ends(keys, model);
}

LayerKind kind_of_layer(const Model& model, int index) {
  index = std::min(index, model.layers - 1);
  const auto listed = [&](const auto& list) { return list[index % list.size()]; };
  const bool sees_all = model.full_attention_every > 0 && (index + 1) % model.full_attention_every == 0;
  const Mixer usual_mixer = model.window > 0 && !sees_all ? Mixer::Window : Mixer::Attention;
  const bool has_experts = model.experts > 0 && index >= model.dense_layers;
  const FeedForward usual_mlp = has_experts ? FeedForward::Experts : FeedForward::Dense;
  return {model.mixers ? listed(*model.mixers) : usual_mixer, model.mlps ? listed(*model.mlps) : usual_mlp};
}

int count_layers(const Model& model, Mixer mixer) {
  return count_kinds(model, [&](LayerKind kind) { return kind.mixer == mixer; });
}

int count_layers(const Model& model, FeedForward feed_forward) {
  return count_kinds(model, [&](LayerKind kind) { return kind.feed_forward == feed_forward; });
}

}  // namespace lockstep::workloads
