// lockstep model: a model's dimensions, parameters and FLOPs per token.
#include <fmt/core.h>

#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/console/output.hpp"
#include "common/text.hpp"
#include "workloads/formats/model_source.hpp"
#include "workloads/layers/model_counts.hpp"
#include "workloads/layers/part.hpp"

namespace lockstep::cli {
namespace {

using workloads::Model;

struct ModelRequest {
  std::string model;
  int seq_len = 8192;
  bool json = false;
};

std::string attention_of(const Model& model) {
  std::string text = fmt::format("{} heads of {}", model.heads, *model.head_dim);
  if (model.latent_attention) {
    text += fmt::format(", from a latent of {}", model.latent_attention->kv_rank);
  } else if (*model.kv_heads != model.heads) {
    text += fmt::format(", {} for keys and values", *model.kv_heads);
  }
  if (model.window > 0) {
    text += fmt::format("; window {}", with_commas(model.window));
  }
  if (model.full_attention_every > 0) {
    text += fmt::format(", but for one layer in {}", model.full_attention_every);
  }
  if (model.sparse_attention) {
    text += fmt::format("; the best {} keys", with_commas(model.sparse_attention->keys));
  }
  return text;
}

std::string layers_of(const Model& model) {
  std::map<workloads::Part, int> counts;
  for (int layer = 0; layer < model.layers; ++layer) {
    ++counts[part_of_layer(model, layer)];
  }
  std::vector<std::string> kinds;
  for (const auto& [part, count] : counts) {
    kinds.push_back(fmt::format("{} x {}", count, name_of(part)));
  }
  return fmt::format("{}, {} wide", model.layers, with_commas(model.hidden)) +
         (model.mixers || model.mlps ? ": " + join(kinds) : "") +
         (model.mtp_layers > 0 ? fmt::format("; {} more for multi-token prediction", model.mtp_layers) : "");
}

std::string outputs_of(const Model& model) {
  if (model.outputs && model.outputs != model.vocab) {
    return model.outputs == 0 ? ", no output layer"
                              : fmt::format(", {} outputs", with_commas(*model.outputs));
  }
  return model.tied_embeddings ? ", tied embeddings" : "";
}

std::string mlp_of(const Model& model) {
  std::string text = fmt::format("{} wide, {}", with_commas(*model.ffn),
                                 model.mlp == workloads::Mlp::Swiglu ? "gated" : "not gated");
  if (model.experts > 0) {
    text = fmt::format("{} of {} experts, each {}", model.top_k, model.experts, text);
  }
  if (model.shared_ffn > 0) {
    text += fmt::format("; shared {}", with_commas(model.shared_ffn));
  }
  if (model.dense_layers > 0) {
    text += fmt::format("; {} dense layers first", model.dense_layers);
  }
  return text;
}

std::string summary(const Model& model, const ModelRequest& request) {
  const auto count = [](double number) {
    return fmt::format("{} ({})", abbreviated(number), with_commas(number));
  };
  const double flops = training_flops_per_token(model, request.seq_len);
  return fmt::format("{}{}\n\n", model.name.value_or(request.model),
                     model.description ? ": " + *model.description : "") +
         columns({{"Parameters", count(parameters(model))},
                  {"Active parameters", count(active_parameters(model))},
                  {"FLOPs per token", fmt::format("{} GFLOP to train, at sequence length {}",
                                                  three_figures(flops / 1e9), with_commas(request.seq_len))},
                  {"Layers", layers_of(model)},
                  {"Attention", attention_of(model)},
                  {"MLP", mlp_of(model)},
                  {"Vocabulary", with_commas(model.vocab) + outputs_of(model)}},
                 "ll") +
         (model.quantization
              ? fmt::format("\nIt is saved as {}. That is not used: a scenario sets its own precision.\n",
                            quote(*model.quantization))
              : "");
}

void show(const ModelRequest& request) {
  if (request.seq_len < 1) {
    throw InputError(fmt::format("--seq-len {} must be at least 1", request.seq_len));
  }
  const Model model = workloads::load_model(request.model);
  if (!request.json) {
    print(summary(model, request));
    return;
  }
  Json result = {{"format_version", 1},
                 {"parameters", parameters(model)},
                 {"active_parameters", active_parameters(model)},
                 {"seq_len", request.seq_len},
                 {"flops_per_token", training_flops_per_token(model, request.seq_len)}};
  write_keys(model, result["model"]);
  print_json(result);
}

}  // namespace

Action model_command(Arguments& arguments) {
  const auto request = std::make_shared<ModelRequest>();
  arguments.required("model", request->model,
                     "A preset's name, a file of model keys, or a Hugging Face config.json or its folder");
  arguments.optional("--seq-len", request->seq_len,
                     "The sequence length at which FLOPs are counted (default 8192)");
  arguments.flag("--json", request->json, "Print one JSON object");
  arguments.example("lockstep model deepseek-v3");
  return [request] { show(*request); };
}

}  // namespace lockstep::cli
