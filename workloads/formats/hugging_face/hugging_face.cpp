#include "workloads/formats/hugging_face/hugging_face.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "common/resources.hpp"
#include "common/text.hpp"
#include "workloads/formats/hugging_face/architectures.hpp"

namespace lockstep::workloads {
namespace {

using namespace architectures;

struct Architecture {
  std::string_view model_type;
  Model (*read)(const Config&);
};

constexpr auto known_architectures = std::to_array<Architecture>({
    {"bloom", bloom},
    {"cohere", cohere},
    {"dbrx", dbrx},
    {"deepseek_v2", deepseek},
    {"deepseek_v3", deepseek},
    {"deepseek_v32", deepseek_sparse},
    {"falcon", falcon},
    {"gemma", llama},
    {"gemma2", gemma2},
    {"gemma3", gemma3},
    {"gemma4", gemma4},
    {"glm4_moe", glm4_moe},
    {"glm_moe_dsa", deepseek_sparse},
    {"gpt2", gpt2},
    {"gpt_neox", gpt_neox},
    {"gpt_oss", gpt_oss},
    {"granite", llama},
    {"kimi_k2", deepseek},
    {"llama", llama},
    {"llama4", llama4},
    {"minimax_m2", minimax_m2},
    {"ministral", mistral},
    {"ministral3", mistral},
    {"mistral", mistral},
    {"mixtral", mixtral},
    {"mllama", mllama},
    {"mpt", mpt},
    {"nemotron_h", nemotron_h},
    {"olmo2", olmo2},
    {"opt", opt},
    {"phi", phi},
    {"phi3", mistral},
    {"phimoe", phimoe},
    {"qwen2", qwen2},
    {"qwen2_5_vl", qwen2},
    {"qwen2_moe", qwen2_moe},
    {"qwen2_vl", qwen2},
    {"qwen3", qwen3},
    {"qwen3_5", qwen3_5},
    {"qwen3_5_moe", qwen3_next},
    {"qwen3_moe", qwen3_moe},
    {"qwen3_next", qwen3_next},
    {"qwen3_vl", qwen3},
    {"qwen3_vl_moe", qwen3_moe},
    {"starcoder2", starcoder2},
});

const Architecture& architecture_of(const Config& config) {
  const std::string type = config.word("model_type", "");
  std::vector<std::string> known;
  for (const Architecture& architecture : known_architectures) {
    const std::string name(architecture.model_type);
    // The text half of a multimodal model has a type of its own, such as "gemma3_text".
    if (type == name || type == name + "_text" || type == name + "_text_model") {
      return architecture;
    }
    known.push_back(name);
  }
  const Json& classes = config.list("architectures");
  config.refuse("model_type",
                fmt::format("names no decoder that Lockstep understands{}. It reads {}. "
                            "Describe any other model by its keys (layers, hidden, heads, ...)",
                            classes.empty() ? "" : fmt::format(" ({})", brief(classes[0])), join(known)));
}

/// The name of the model's class tells what follows its last layer.
void set_outputs(Model& model, const Config& config) {
  const Json& classes = config.list("architectures");
  const std::string name = !classes.empty() && classes[0].is_string() ? classes[0].get<std::string>() : "";
  if (name.ends_with("Classification")) {
    const Json* labels = config.find("id2label");
    model.outputs = config.count("num_labels", labels != nullptr ? static_cast<int>(labels->size()) : 2);
  } else if (name.ends_with("Model") && !name.ends_with("HeadModel")) {
    model.outputs = 0;
  }
  if (model.outputs) {
    model.tied_embeddings = model.output_bias = false;
  }
}

/// As one of our precisions where it is one, and otherwise by the name of its method.
std::string quantization_of(const Config& quantization) {
  const Config weights = quantization.section("config_groups").section("group_0").section("weights");
  const int bits = quantization.count("bits", weights.count("num_bits", 0));
  if (bits > 0) {
    return fmt::format("{}{}", weights.word("type", "int") == "float" ? "fp" : "int", bits);
  }
  const std::string method =
      lower_case(quantization.word("quant_algo", quantization.word("quant_method", "an unnamed format")));
  for (const char* format : {"fp8", "fp4"}) {
    if (method.find(format) != std::string::npos) {
      return format;
    }
  }
  return method;
}

std::optional<std::string> description_of(const Config& whole, const Config& text) {
  std::vector<std::string> left_out;
  if (whole.find("vision_config") != nullptr) {
    left_out.emplace_back("the vision encoder");
  }
  for (const char* key : {"num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules"}) {
    if (const int layers = text.count(key, 0); layers > 0) {
      left_out.push_back(fmt::format("multi-token prediction (model.mtp_layers={} adds it)", layers));
    }
  }
  return left_out.empty() ? std::nullopt
                          : std::optional("The text model alone, without " + join(left_out, " or "));
}

}  // namespace

bool is_hugging_face_config(const Json& json) {
  return json.is_object() &&
         (json.contains("model_type") || json.contains("architectures") || json.contains("text_config"));
}

Json model_from_hugging_face(const Json& config, const std::string& source) {
  const auto text_of = [](const Config& whole) {
    return whole.find("text_config") != nullptr ? whole.section("text_config", &whole) : whole;
  };
  const Config stated(config, source);
  const Architecture& architecture = architecture_of(text_of(stated));

  const Json all_defaults = parse_json(*Presets(resources(), "architecture").find("defaults"), "defaults");
  const Config defaults(all_defaults.at(std::string(architecture.model_type)), source);
  const Config whole(config, source, &defaults);
  const Config text = text_of(whole);

  Model model = architecture.read(text);
  model.name = text.word("model_type", "");
  model.description = description_of(whole, text);
  set_outputs(model, text);
  if (text.find("quantization_config") != nullptr) {
    model.quantization = quantization_of(text.section("quantization_config"));
  }
  Json keys = Json::object();
  write_keys(model, keys);
  return keys;
}

}  // namespace lockstep::workloads
