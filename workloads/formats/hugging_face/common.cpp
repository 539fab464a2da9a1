// The keys that many architectures share, and the lists of their layers' kinds.
#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "workloads/formats/hugging_face/architectures.hpp"
#include "workloads/model/model_limits.hpp"

namespace lockstep::workloads::architectures {
namespace {

/// A count of layers that is out of range is refused later, with the model's other keys.
int layers_to_list(const Model& model) {
  return std::clamp(model.layers, 1, model_limits::most_layers);
}

/// The shortest list that gives every layer's kind when it is repeated.
template <class Kind>
std::vector<Kind> pattern_of(const Model& model, const std::function<Kind(int)>& rule) {
  std::vector<Kind> kinds(layers_to_list(model));
  for (int layer = 0; layer < std::ssize(kinds); ++layer) {
    kinds[layer] = rule(layer);
  }
  int period = 1;
  while (!std::equal(kinds.begin() + period, kinds.end(), kinds.begin())) {
    ++period;
  }
  kinds.resize(period);
  return kinds;
}

bool has_window(Mixer mixer) {
  return mixer == Mixer::Window || mixer == Mixer::Chunked;
}

Mixer listed_mixer(const Config& config, const Json& type) {
  for (const auto& [name, mixer] : {std::pair{"full_attention", Mixer::Attention},
                                    {"deepseek_sparse_attention", Mixer::Attention},
                                    {"sliding_attention", Mixer::Window},
                                    {"chunked_attention", Mixer::Chunked},
                                    {"linear_attention", Mixer::Linear}}) {
    if (type == name) {
      return mixer;
    }
  }
  config.refuse_variant("layer_types");
}

}  // namespace

Model common(const Config& config, Mlp mlp) {
  return {.layers = config.count("num_hidden_layers"),
          .hidden = config.count("hidden_size"),
          .heads = config.count("num_attention_heads"),
          .kv_heads = config.optional("num_key_value_heads"),
          .head_dim = config.optional("head_dim"),
          .ffn = config.count("intermediate_size"),
          .vocab = config.count("vocab_size"),
          .mlp = mlp,
          .tied_embeddings = config.flag("tie_word_embeddings", false),
          .rotary = true};
}

void set_mixers(Model& model, const Config& config, int window, const std::function<Mixer(int)>& rule) {
  const Json& types = config.list("layer_types");
  const std::vector<Mixer> mixers = pattern_of<Mixer>(model, [&](int layer) {
    const Mixer mixer = types.empty() ? rule(layer) : listed_mixer(config, types[layer % types.size()]);
    if (mixer == Mixer::Linear && !model.linear_attention) {
      config.refuse_variant("layer_types");
    }
    return has_window(mixer) && window == 0 ? Mixer::Attention : mixer;
  });
  model.window = std::ranges::any_of(mixers, has_window) ? window : 0;

  // The simplest keys that say the same.
  const auto windows = std::ranges::count(mixers, Mixer::Window);
  if (windows > 0 && windows + 1 == std::ssize(mixers) && mixers.back() == Mixer::Attention) {
    model.full_attention_every = static_cast<int>(mixers.size());
  } else if (mixers != std::vector{Mixer::Window} && mixers != std::vector{Mixer::Attention}) {
    model.mixers = mixers;
  }
}

std::function<Mixer(int)> full_every(int period, Mixer usual) {
  return [=](int layer) { return period > 0 && (layer + 1) % period == 0 ? Mixer::Attention : usual; };
}

void set_experts(Model& model, int experts, int top_k, int width,
                 const std::function<FeedForward(int)>& rule) {
  const std::vector<FeedForward> mlps = pattern_of<FeedForward>(model, rule);
  if (std::ranges::count(mlps, FeedForward::Experts) == 0) {
    model.mlps = mlps == std::vector{FeedForward::Dense} ? std::nullopt : std::optional(mlps);
    return;
  }
  const auto dense = static_cast<int>(std::ranges::count(mlps, FeedForward::Dense));
  model.experts = experts;
  model.top_k = top_k;
  model.dense_ffn = dense > 0 ? model.ffn : std::nullopt;
  model.ffn = width;

  bool dense_ones_lead = true;
  for (int layer = 0; layer < layers_to_list(model); ++layer) {
    dense_ones_lead =
        dense_ones_lead && rule(layer) == (layer < dense ? FeedForward::Dense : FeedForward::Experts);
  }
  if (dense_ones_lead) {
    model.dense_layers = dense;
  } else {
    model.mlps = mlps;
  }
}

int saturated(double value) {
  return static_cast<int>(std::clamp<double>(value, 0, std::numeric_limits<int>::max()));
}

}  // namespace lockstep::workloads::architectures
