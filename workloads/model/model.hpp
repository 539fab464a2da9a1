// A decoder-only model: its dimensions, and the kind of each of its layers.
#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "workloads/model/mixers.hpp"

namespace lockstep::workloads {

/// `Swiglu` stands for any gated MLP, GeGLU too: three matrices instead of two.
enum class Mlp { Gelu, Swiglu };
constexpr auto names(Mlp) {
  return std::array{"gelu", "swiglu"};
}

/// Which linear layers add a bias.
enum class Biases { None, Qkv, All, Attention };
constexpr auto names(Biases) {
  return std::array{"none", "qkv", "all", "attention"};
}

/// The first half of a layer, in which tokens meet. `Window` sees the latest Model::window tokens, and
/// `Chunked` its own piece of that length. `Cross` attends to an image.
enum class Mixer { Attention, Window, Chunked, Linear, StateSpace, Cross, None };
constexpr auto names(Mixer) {
  return std::array{"attention", "window", "chunked", "linear", "state-space", "cross", "none"};
}

/// The second half, which works on each token alone.
enum class FeedForward { Dense, Experts, None };
constexpr auto names(FeedForward) {
  return std::array{"dense", "experts", "none"};
}

struct LayerKind {
  Mixer mixer = Mixer::Attention;
  FeedForward feed_forward = FeedForward::Dense;

  auto operator<=>(const LayerKind&) const = default;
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

  std::optional<std::vector<Mixer>> mixers;
  std::optional<std::vector<FeedForward>> mlps;
  std::optional<SparseAttention> sparse_attention;
  std::optional<GlobalAttention> global_attention;
  std::optional<LinearAttention> linear_attention;
  std::optional<StateSpace> state_space;

  int expert_groups = 1;
  std::optional<int> top_groups;
  int mtp_layers = 0;

  bool qk_norm_across_heads = false;
  bool attention_gate = false;
  bool attention_sinks = false;
  bool router_bias = false;
  bool shared_gate = false;
  bool embedding_norm = false;
  int extra_embeddings = 0;
  std::optional<int> outputs;
  bool output_bias = false;
  std::optional<std::string> quantization;
};

void describe(Keys& keys, Model& model);

/// Fills in what was left out, and checks the keys against each other. All else takes a resolved model.
void resolve(Model& model, Problems& problems);

/// `index` counts from 0. A prediction layer, past the model's last, is of that layer's kind.
LayerKind kind_of_layer(const Model& model, int index);

int count_layers(const Model& model, Mixer mixer);
int count_layers(const Model& model, FeedForward feed_forward);

}  // namespace lockstep::workloads
