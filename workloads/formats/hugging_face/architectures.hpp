// One function for each architecture of the transformers library, which reads its config into a Model. The
// config has that architecture's defaults behind it. A new one also needs a line in hugging_face.cpp, and its
// defaults in workloads/presets/architecture/defaults.json.
#pragma once

#include <functional>

#include "workloads/formats/hugging_face/config.hpp"
#include "workloads/model/model.hpp"

namespace lockstep::workloads::architectures {

using Config = HuggingFaceConfig;

// In common.cpp: what many share.
Model common(const Config& config, Mlp mlp);
/// `rule` gives the mixer of each layer, unless the config lists them in `layer_types`.
void set_mixers(Model& model, const Config& config, int window, const std::function<Mixer(int)>& rule);
/// Every `period`-th layer has full attention, and the others have `usual`.
std::function<Mixer(int)> full_every(int period, Mixer usual);
/// The model's `ffn` so far becomes the width of the MLPs that stay dense.
void set_experts(Model& model, int experts, int top_k, int width,
                 const std::function<FeedForward(int)>& rule);
/// Sums and products of a config's numbers, which may be too large for an int.
int saturated(double value);

// In llama_like.cpp.
Model llama(const Config& config);
Model mistral(const Config& config);
Model cohere(const Config& config);
Model olmo2(const Config& config);
Model mllama(const Config& config);
Model qwen2(const Config& config);
Model qwen3(const Config& config);
Model gemma2(const Config& config);
Model gemma3(const Config& config);

// In gpt_like.cpp.
Model gpt2(const Config& config);
Model gpt_neox(const Config& config);
Model phi(const Config& config);
Model mpt(const Config& config);
Model falcon(const Config& config);
Model bloom(const Config& config);
Model opt(const Config& config);
Model starcoder2(const Config& config);

// In mixtures.cpp.
Model mixtral(const Config& config);
Model phimoe(const Config& config);
Model minimax_m2(const Config& config);
Model dbrx(const Config& config);
Model gpt_oss(const Config& config);
Model llama4(const Config& config);
Model gemma4(const Config& config);
Model with_qwen_experts(Model model, const Config& config);
Model qwen2_moe(const Config& config);
Model qwen3_moe(const Config& config);
Model deepseek(const Config& config);
Model deepseek_sparse(const Config& config);
Model glm4_moe(const Config& config);

// In hybrids.cpp.
Model qwen3_5(const Config& config);
Model qwen3_next(const Config& config);
Model nemotron_h(const Config& config);

}  // namespace lockstep::workloads::architectures
