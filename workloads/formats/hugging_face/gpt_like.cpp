// Dense models with two matrices in an MLP, and layer norms.
#include "workloads/formats/hugging_face/architectures.hpp"

namespace lockstep::workloads::architectures {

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
  Model model = common(config, Mlp::Gelu);
  model.biases = Biases::All;
  model.norm_biases = true;
  return model;
}

Model phi(const Config& config) {
  Model model = gpt_neox(config);
  model.norms_per_layer = 1;
  model.output_bias = true;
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
  Model model = {.layers = config.count("n_layer", config.optional("num_hidden_layers")),
                 .hidden = config.count("hidden_size"),
                 .heads = config.count("n_head", config.optional("num_attention_heads")),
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

Model bloom(const Config& config) {
  return {.layers = config.count("num_hidden_layers", config.optional("n_layer")),
          .hidden = config.count("n_embed", config.optional("hidden_size")),
          .heads = config.count("num_attention_heads", config.optional("n_head")),
          .vocab = config.count("vocab_size"),
          .tied_embeddings = config.flag("tie_word_embeddings", true),
          .biases = Biases::All,
          .norm_biases = true,
          .embedding_norm = true};
}

Model opt(const Config& config) {
  const int hidden = config.count("hidden_size");
  if (config.count("word_embed_proj_dim", hidden) != hidden) {
    config.refuse_variant("word_embed_proj_dim");
  }
  constexpr int unused_positions = 2;
  return {.layers = config.count("num_hidden_layers"),
          .hidden = hidden,
          .heads = config.count("num_attention_heads"),
          .ffn = config.count("ffn_dim"),
          .vocab = config.count("vocab_size"),
          .tied_embeddings = config.flag("tie_word_embeddings", true),
          .learned_positions = saturated(1.0 * config.count("max_position_embeddings") + unused_positions),
          .biases = config.flag("enable_bias", true) ? Biases::All : Biases::None,
          .norm_biases = true};
}

Model starcoder2(const Config& config) {
  Model model = gpt_neox(config);
  model.biases = config.flag("use_bias", true) ? Biases::All : Biases::None;
  set_mixers(model, config, config.count("sliding_window", 0), full_every(0, Mixer::Window));
  return model;
}

}  // namespace lockstep::workloads::architectures
