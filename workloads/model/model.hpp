// A decoder-only transformer: its dimensions.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "common/errors.hpp"
#include "common/input/keys.hpp"

namespace lockstep::workloads {

/// `Swiglu` stands for any gated MLP, GeGLU too: three matrices instead of two.
enum class Mlp { Gelu, Swiglu };
constexpr auto names(Mlp) {
  return std::array{"gelu", "swiglu"};
}

/// Which linear layers add a bias.
enum class Biases { None, Qkv, All };
constexpr auto names(Biases) {
  return std::array{"none", "qkv", "all"};
}

/// Multi-head latent attention (DeepSeek-V2, arXiv 2405.04434): queries, keys and values are expanded
/// from narrow vectors, and only the narrow one is cached.
struct LatentAttention {
  int query_rank = 0;
  int kv_rank = 0;
  int rotary_dim = 0;
  int value_dim = 0;
};

/// describe() says what each member means. `resolve` fills kv_heads, head_dim, ffn and rotary.
struct Model {
  std::optional<std::string> name;
  std::optional<std::string> description;

  int layers = 0;
  int hidden = 0;
  int heads = 0;
  std::optional<int> kv_heads;
  std::optional<int> head_dim;
  std::optional<int> ffn;
  int vocab = 0;
  Mlp mlp = Mlp::Gelu;
  bool tied_embeddings = false;

  int experts = 0;
  int top_k = 0;
  int shared_ffn = 0;
  int dense_layers = 0;
  std::optional<int> dense_ffn;

  std::optional<LatentAttention> latent_attention;
  int window = 0;
  int full_attention_every = 0;

  std::optional<bool> rotary;
  int learned_positions = 0;
  Biases biases = Biases::None;
  int norms_per_layer = 2;
  bool norm_biases = false;
  bool qk_norm = false;
};

void describe(Keys& keys, LatentAttention& attention);
void describe(Keys& keys, Model& model);

/// Fills in what was left out, and checks the keys against each other. All else takes a resolved model.
void resolve(Model& model, Problems& problems);

}  // namespace lockstep::workloads
