// Presets and Hugging Face configs, against the models' published parameter counts.
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/input/table.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "workloads/formats/model_source.hpp"
#include "workloads/layers/model_counts.hpp"

namespace lockstep::test {
namespace {

using namespace workloads;

struct Published {
  const char* config;
  const char* preset;
  double parameters;
};

const std::vector<Published> published = {
    {"llama-2-7b", "llama2-7b", 6'738'415'616},
    {"llama-3.1-8b", "llama3.1-8b", 8'030'261'248},
    {"llama-3.1-70b", "llama3.1-70b", 70'553'706'496},
    {"llama-3.1-405b", "llama3.1-405b", 405'853'388'800},
    {"mistral-7b", "mistral-7b", 7'241'732'096},
    {"mixtral-8x7b", "mixtral-8x7b", 46'702'792'704},
    {"qwen2.5-7b", "qwen2.5-7b", 7'615'616'512},
    {"qwen3-32b", "qwen3-32b", 32'762'123'264},
    {"qwen3-vl-32b", nullptr, 32'762'123'264},
    {"qwen3-30b-a3b", "qwen3-30b-a3b", 30'532'122'624},
    {"deepseek-v3", "deepseek-v3", 671'026'404'352},
    {"gemma-2-9b", "gemma2-9b", 9'241'705'984},
    {"gemma-3-27b", "gemma3-27b", 27'009'346'304},
    {"gpt2-xl", nullptr, 1'557'611'200},
    {"mpt-7b", "mpt-7b", 6'649'286'656},
    {"falcon-40b", nullptr, 41'303'293'952},
    {"phi-3-mini-128k", nullptr, 3'821'079'552},
    {"deepseek-v3.2", "deepseek-v3.2", 671'877'929'216},
    {"kimi-k2", "kimi-k2", 1'026'408'209'408},
    {"qwen3-235b-a22b", "qwen3-235b-a22b", 235'093'634'560},
    {"gpt-oss-120b", "gpt-oss-120b", 116'829'156'672},
    {"gpt-oss-20b", "gpt-oss-20b", 20'914'757'184},
    {"llama-4-scout", "llama4-scout", 107'769'861'120},
    {"llama-4-maverick", "llama4-maverick", 400'711'848'960},
    {"glm-4.5", "glm-4.5", 352'797'814'784},
    {"qwen3-next-80b-a3b", "qwen3-next-80b-a3b", 79'674'391'296},
    {"nemotron-h-56b", "nemotron-h-56b", 56'324'350'464},
};

/// A tiny Llama, with some keys changed.
Json config_with(const Json& changes) {
  Json config = {{"model_type", "llama"},    {"num_hidden_layers", 4},   {"hidden_size", 64},
                 {"num_attention_heads", 4}, {"num_key_value_heads", 4}, {"intermediate_size", 256},
                 {"vocab_size", 100}};
  config.update(changes);
  return config;
}

Model model_from(const Json& config) {
  const ScratchFolder folder;
  folder.write("config.json", config.dump());
  return load_model(folder.path());
}

TEST_CASE("presets have their published parameter counts", "[model]") {
  for (const Published& model : published) {
    if (model.preset != nullptr) {
      CAPTURE(model.preset);
      CHECK(parameters(load_model(model.preset)) == model.parameters);
    }
  }
}

TEST_CASE("real configs have their published parameter counts", "[model][.samples]") {
  for (const Published& model : published) {
    CAPTURE(model.config);
    const std::string file = sample_file(std::string("hf-configs/") + model.config + ".json");
    CHECK(parameters(load_model(file)) == model.parameters);
  }
}

TEST_CASE("every decoder among the sample configs has the count that transformers gives",
          "[model][.samples]") {
  const std::string file = sample_file("hf-configs/expected.csv");
  const Table table(read_text(file), file, {"file", "parameters"});
  for (const Table::Row& row : table.rows()) {
    const std::string config = sample_file("hf-configs/" + table.text(row, "file"));
    CAPTURE(config);
    if (table.text(row, "model_type") == "bert") {
      CHECK_THAT(refusal([&] { load_model(config); }), contains("no decoder"));
    } else {
      const Model model = load_model(config);
      CHECK(parameters(model) == table.number(row, "parameters"));
      CHECK(model.quantization.has_value() == !table.text(row, "quantization").empty());
    }
  }
}

TEST_CASE("every preset loads and is described", "[model]") {
  const PresetKind kind = model_presets();
  for (const std::string& name : kind.presets.names()) {
    CHECK(load_model(name).description.has_value());
  }
  CHECK_THAT(parameters(load_model("gpt3-175b")), near(174.6e9, 0.001));
  CHECK_THAT(parameters(load_model("gpt-1t")), near(1008e9, 0.001));
}

TEST_CASE("under latent attention, qkv biases belong to the projections into the latents", "[model]") {
  Model model = load_model("deepseek-v3");
  const double without = parameters(model);
  model.biases = Biases::Qkv;
  // 61 layers, each with a query latent, a key/value latent and a rotary key.
  CHECK(parameters(model) - without == 61 * (1536 + 512 + 64));
}

TEST_CASE("active parameters leave out the experts that a token skips", "[model]") {
  CHECK(active_parameters(load_model("mixtral-8x7b")) == 46'702'792'704 - 32.0 * 6 * 3 * 4096 * 14336);
  CHECK_THAT(active_parameters(load_model("deepseek-v3")), near(37e9, 0.02));
  CHECK(active_parameters(load_model("llama3.1-8b")) == 8'030'261'248);
}

TEST_CASE("FLOPs per token are 3L(2W + 4sq) + 6Vh", "[model]") {
  const double h = 16384;
  const double w = h * (2 * h + 2 * 8 * 128) + 3 * h * 53248;
  CHECK_THAT(training_flops_per_token(load_model("llama3.1-405b"), 8192),
             near(3 * 126 * (2 * w + 4 * 8192 * h) + 6 * 128256 * h));
}

TEST_CASE("GPT-NeoX and Phi configs have the sizes of Pythia 6.9B and Phi-2", "[model]") {
  const auto count = [](const char* type, int hidden, int vocab) {
    return parameters(model_from(config_with({{"model_type", type},
                                              {"num_hidden_layers", 32},
                                              {"hidden_size", hidden},
                                              {"num_attention_heads", 32},
                                              {"num_key_value_heads", 32},
                                              {"intermediate_size", 4 * hidden},
                                              {"vocab_size", vocab}})));
  };
  CHECK(count("gpt_neox", 4096, 50432) == 6'857'302'016);
  CHECK(count("phi", 2560, 51200) == 2'779'683'840);
}

TEST_CASE("sliding windows are read as each architecture applies them", "[model]") {
  CHECK(model_from(config_with({{"model_type", "mistral"}, {"sliding_window", 32}})).window == 32);
  CHECK(model_from(config_with({{"model_type", "mistral"}, {"sliding_window", nullptr}})).window == 0);
  CHECK(model_from(config_with({{"model_type", "qwen2"}, {"sliding_window", 32}})).window == 0);
  CHECK(model_from(config_with({{"model_type", "gemma2"}})).full_attention_every == 2);
  const Json kinds = {"sliding_attention", "sliding_attention", "full_attention", "sliding_attention"};
  CHECK(
      model_from(config_with({{"model_type", "gemma3_text"}, {"layer_types", kinds}})).full_attention_every ==
      3);
}

TEST_CASE("keys that a config leaves out take the defaults of its class", "[model]") {
  // Those of LlamaConfig are Llama 2 7B, and those of MixtralConfig are Mixtral 8x7B.
  CHECK(parameters(model_from({{"model_type", "llama"}})) == 6'738'415'616);
  CHECK(parameters(model_from({{"model_type", "mixtral"}})) == 46'702'792'704);
}

TEST_CASE("a model's class says whether it has an output layer", "[model]") {
  const auto count = [](const char* name) {
    return parameters(model_from(config_with({{"architectures", {name}}, {"num_labels", 3}})));
  };
  CHECK(count("LlamaForCausalLM") - count("LlamaModel") == 100 * 64);
  CHECK(count("LlamaForSequenceClassification") - count("LlamaModel") == 3 * 64);
}

TEST_CASE("experts may be in any layers", "[model]") {
  const Model model = model_from(
      config_with({{"model_type", "qwen3_moe"}, {"decoder_sparse_step", 2}, {"mlp_only_layers", {3}}}));
  for (int layer = 0; layer < 4; ++layer) {
    CHECK((kind_of_layer(model, layer).feed_forward == FeedForward::Experts) == (layer == 1));
  }
}

TEST_CASE("a model that is cut short keeps its first kinds of layer", "[model]") {
  Model model = load_model("nemotron-h-56b");
  model.layers = 9;
  Problems problems;
  resolve(model, problems);
  CHECK(problems.count() == 0);
  CHECK(count_layers(model, Mixer::StateSpace) == 4);
  CHECK(count_layers(model, Mixer::Attention) == 1);
}

TEST_CASE("one layer of multi-token prediction adds 4.1% to DeepSeek-V3's FLOPs", "[model]") {
  Model model = load_model("deepseek-v3");
  const double without = training_flops_per_token(model, 4096);
  model.mtp_layers = 1;
  CHECK_THAT(training_flops_per_token(model, 4096) / without - 1, near(0.041, 0.1));
}

TEST_CASE("a nested text config inherits what only the outer one states", "[model]") {
  const Json config = {
      {"model_type", "llava"}, {"tie_word_embeddings", true}, {"text_config", config_with(Json::object())}};
  CHECK(model_from(config).tied_embeddings);
}

TEST_CASE("a config that is not understood is refused by name", "[model]") {
  const auto refusal_of = [](const Json& changes) {
    return refusal([&] { model_from(config_with(changes)); });
  };
  CHECK_THAT(refusal_of({{"model_type", "mamba"}}),
             contains("config.json") && contains("mamba") && contains("mixtral"));
  CHECK_THAT(refusal_of({{"model_type", nullptr}, {"architectures", {"JambaForCausalLM"}}}),
             contains("Jamba"));
  CHECK_THAT(refusal_of({{"hidden_size", nullptr}}), contains("\"hidden_size\" is missing"));
  CHECK_THAT(refusal_of({{"hidden_size", "wide"}}), contains("hidden_size") && contains("whole number"));
  CHECK_THAT(refusal_of({{"hidden_size", 1e30}}), contains("hidden_size"));
  CHECK_THAT(refusal_of({{"num_attention_heads", 0}}), contains("model.heads"));
  CHECK_THAT(
      refusal_of({{"model_type", "gemma4"}, {"num_kv_shared_layers", 2}, {"hidden_size_per_layer_input", 0}}),
      contains("num_kv_shared_layers"));
  CHECK_THAT(refusal_of({{"model_type", "mistral"}, {"layer_types", {"linear_attention"}}}),
             contains("layer_types"));
}

}  // namespace
}  // namespace lockstep::test
