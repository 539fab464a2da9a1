// Presets and Hugging Face configs, against the models' published parameter counts.
#include <nlohmann/json.hpp>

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
};

/// A tiny Llama, with some keys changed.
Json config_with(const Json& changes) {
  Json config = {{"model_type", "llama"},    {"num_hidden_layers", 4},   {"hidden_size", 64},
                 {"num_attention_heads", 4}, {"intermediate_size", 256}, {"vocab_size", 100}};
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
                                              {"intermediate_size", 4 * hidden},
                                              {"vocab_size", vocab}})));
  };
  CHECK(count("gpt_neox", 4096, 50432) == 6'857'302'016);
  // Less the bias of Phi-2's output head.
  CHECK(count("phi", 2560, 51200) == 2'779'683'840 - 51200);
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
  CHECK_THAT(refusal_of({{"model_type", "qwen3_moe"}, {"decoder_sparse_step", 2}}),
             contains("decoder_sparse_step"));
  CHECK_THAT(refusal_of({{"model_type", "mistral"}, {"layer_types", {"linear_attention"}}}),
             contains("layer_types"));
}

}  // namespace
}  // namespace lockstep::test
