// Dense models with gated MLPs and RMS norms.
#include "workloads/formats/hugging_face/architectures.hpp"

namespace lockstep::workloads::architectures {
namespace {

Model qwen(const Config& config) {
  Model model = llama(config);
  const int window = config.flag("use_sliding_window", false) ? config.count("sliding_window", 0) : 0;
  const int first_windowed = config.count("max_window_layers", 0);
  set_mixers(model, config, window,
             [&](int layer) { return layer < first_windowed ? Mixer::Attention : Mixer::Window; });
  return model;
}

}  // namespace

Model llama(const Config& config) {
  Model model = common(config, Mlp::Swiglu);
  if (config.flag("attention_bias", false)) {
    model.biases = config.flag("mlp_bias", false) ? Biases::All : Biases::Attention;
  }
  return model;
}

Model mistral(const Config& config) {
  Model model = llama(config);
  set_mixers(model, config, config.count("sliding_window", 0), full_every(0, Mixer::Window));
  return model;
}

Model cohere(const Config& config) {
  Model model = llama(config);
  model.norms_per_layer = 1;
  model.qk_norm = model.qk_norm_across_heads = config.flag("use_qk_norm", false);
  return model;
}

Model olmo2(const Config& config) {
  Model model = llama(config);
  model.qk_norm = model.qk_norm_across_heads = true;
  return model;
}

Model mllama(const Config& config) {
  Model model = llama(config);
  constexpr int image_tokens = 8;
  model.extra_embeddings = image_tokens;
  set_mixers(model, config, 0, [&](int layer) {
    return config.lists("cross_attention_layers", layer) ? Mixer::Cross : Mixer::Attention;
  });
  return model;
}

Model qwen2(const Config& config) {
  Model model = qwen(config);
  model.biases = config.flag("qkv_bias", true) ? Biases::Qkv : Biases::None;
  return model;
}

Model qwen3(const Config& config) {
  Model model = qwen(config);
  model.qk_norm = true;
  return model;
}

Model gemma2(const Config& config) {
  Model model = llama(config);
  model.norms_per_layer = 4;
  set_mixers(model, config, config.count("sliding_window", 0),
             full_every(config.count("sliding_window_pattern"), Mixer::Window));
  return model;
}

Model gemma3(const Config& config) {
  Model model = gemma2(config);
  model.qk_norm = true;
  return model;
}

}  // namespace lockstep::workloads::architectures
