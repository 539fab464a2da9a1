// Each framework's files become the scenario that they mean.
#include "analysis/imports/import.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/validation/measured_file.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using test::contains;
using test::near;
using test::refusal;
using NamedTexts = std::vector<std::pair<std::string, std::string>>;

ImportedRun imported(const NamedTexts& files, std::vector<std::string> settings = {}) {
  const test::ScratchFolder folder;
  std::vector<std::string> paths;
  for (const auto& [name, text] : files) {
    paths.push_back(folder.write(name, text));
  }
  settings.emplace_back("cluster.gpu=h100-sxm");
  return import_run(paths, settings);
}

std::string seed(const std::string& name) {
  return read_text(test::project_file("tests/fuzz/seeds/" + name));
}

std::string megatron_script(const std::string& more) {
  return "torchrun --nnodes 2 --nproc_per_node 8 pretrain_gpt.py --num-layers 8 --hidden-size 1024 \\\n"
         "  --num-attention-heads 16 --seq-length 2048 --max-position-embeddings 2048 --vocab-size 50257 \\\n"
         "  --micro-batch-size 2 --bf16 " +
         more + "\n";
}

}  // namespace

TEST_CASE("Megatron's defaults fill in what a script leaves out", "[import]") {
  const Scenario run = imported({{"a.sh", megatron_script("--tensor-model-parallel-size 4")}}).scenario;
  CHECK(run.cluster.gpus == 16);
  CHECK(run.model->ffn == 4 * 1024);
  CHECK(run.model->kv_heads == 16);
  CHECK(run.model->tied_embeddings);
  CHECK(run.model->learned_positions == 2048);
  // One micro-batch on each of the 4 replicas.
  CHECK(run.training->global_batch == 4 * 2);
  CHECK((run.plan.zero == 0 && !run.plan.dp_overlap && !run.plan.sequence_parallel));
}

TEST_CASE("A file that a failed command left empty is called empty", "[import]") {
  const test::ScratchFolder folder;
  const std::string path = folder.write("topo.txt", GENERATE("", "\r\n"));
  CHECK_THAT(refusal([&] { import_run({path}, {}); }), contains("topo.txt: the file is empty"));
  Warnings warnings;
  CHECK_THAT(refusal([&] {
               read_measured_file(path, {ScenarioSource(Json::object(), "", "."), {}}, warnings);
             }),
             contains("topo.txt: the file is empty"));
}

TEST_CASE("A setting that is not modelled is listed with its line", "[import]") {
  const ImportedRun run = imported({{"a.sh", megatron_script("--lr 3e-4 --some-new-overlap")}});
  REQUIRE(run.not_modelled.size() == 1);
  CHECK_THAT(run.not_modelled.front(), contains("a.sh, line 3: --some-new-overlap"));
}

TEST_CASE("A value that only a run could tell is asked for, and --set supplies it", "[import]") {
  const NamedTexts files = {{"a.sh", megatron_script("--tensor-model-parallel-size $(cat tp)")}};
  CHECK_THAT(refusal([&] { imported(files); }),
             contains("--set plan.tp") && contains("$(cat tp)") && contains("log"));
  CHECK(imported(files, {"plan.tp=2"}).scenario.plan.dp == 8);
}

TEST_CASE("Arguments that only a run could tell are never dropped in silence", "[import]") {
  const std::string more =
      GENERATE("--swiglu $(cat more)", "--log-throughput $(cat more)", "--lr 1 $(cat more)");
  CHECK_THAT(join(imported({{"a.sh", megatron_script(more)}}).warnings), contains("may add arguments"));
  CHECK(imported({{"a.sh", megatron_script("--save $(pwd)")}}).warnings.empty());
}

TEST_CASE("A log replaces the job of a script that was edited since", "[import]") {
  const ImportedRun run =
      imported({{"a.sh", megatron_script("--num-experts 8")},
                {"a.log", read_text(test::project_file("examples/own-launch/train.log"))}});
  CHECK(run.scenario.model->experts == 0);
  CHECK_THAT(join(run.warnings), contains("model.experts"));
}

TEST_CASE("torchtitan's earlier keys are read, and unknown ones are listed", "[import]") {
  const ImportedRun run = imported(
      {{"a.toml",
        "[model]\nflavor = '8B'\n[training]\nbatch_size = 2\ntensor_parallel_degree = 4\nseq_length = 1\n"}},
      {"cluster.gpus=8"});
  CHECK((run.scenario.plan.tp == 4 && run.scenario.plan.micro_batch == 2));
  CHECK_THAT(join(run.not_modelled), contains("line 6: training.seq_length"));
}

TEST_CASE("A script and its log mean the same job, and the log gives the median step", "[import]") {
  const auto job = [](const char* name) {
    return import_run({test::project_file("examples/own-launch/") + name}, {"cluster.gpu=h100-sxm"});
  };
  const ImportedRun logged = job("train.log");
  for (const char* section : {"model", "plan", "training"}) {
    CHECK(to_json(job("train.sbatch").scenario)[section] == to_json(logged.scenario)[section]);
  }
  // The first of the six times includes the start.
  CHECK(logged.steps.size() == 5);
  CHECK_THAT(logged.median_step()->value, near(4.712));

  Warnings warnings;
  const Surroundings nothing{ScenarioSource(Json::object(), "", "."), {"cluster.gpu=h100-sxm"}};
  const auto rows =
      read_measured_file(test::project_file("examples/own-launch/train.log"), nothing, warnings);
  CHECK_THAT(rows.at(0).value, near(4.712));
  CHECK(rows.at(0).scenario.cluster.gpus == 16);
}

TEST_CASE("A log whose block of arguments was cut is refused", "[import]") {
  const std::string log = read_text(test::project_file("examples/own-launch/train.log"));
  CHECK_THAT(refusal([&] {
               imported({{"a.log", log.substr(0, log.find("world_size"))}});
             }),
             contains("block of arguments"));
}

TEST_CASE("NeMo's YAML is read through its interpolations", "[import]") {
  const Scenario run = imported({{"a.yaml", seed("nemo/gpt.yaml")}}, {"model.vocab=32000"}).scenario;
  CHECK(run.cluster.gpus == 4 * 8);
  CHECK(run.model->ffn == 4 * 2048);
  CHECK(run.training->seq_len == 4096);
  CHECK((run.plan.tp == 2 && run.plan.pp == 2 && run.plan.zero == 1));
}

TEST_CASE("torchtitan's flavour names the model, and its batch is that of one replica", "[import]") {
  const Scenario run = imported({{"a.toml", seed("torchtitan/llama.toml")}}, {"cluster.gpus=32"}).scenario;
  CHECK((run.model->layers == 32 && run.model->ffn == 14336 && run.model->kv_heads == 8));
  CHECK((run.plan.tp == 2 && run.plan.zero == 3));
  CHECK(run.training->global_batch == 32 / 2 * 3);
}

TEST_CASE("DeepSpeed's batch tells the number of GPUs, and a config.json the model", "[import]") {
  const Scenario run =
      imported({{"ds.json", seed("deepspeed/zero2.json")},
                {"config.json", R"({"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 1024,
                                    "num_attention_heads": 8, "intermediate_size": 2816})"}},
               {"training.seq_len=1024"})
          .scenario;
  CHECK(run.cluster.gpus == 128 / 2 / 4);
  CHECK((run.plan.zero == 2 && run.plan.micro_batch == 2 && run.model->ffn == 2816));
}

TEST_CASE("A bad value in DeepSpeed's file is refused with its line", "[import]") {
  const auto [last_line, key] = GENERATE(table<std::string, std::string>(
      {{R"("stage": "two"})", "zero_optimization.stage"},
       {R"("stage": 7})", "zero_optimization.stage"},
       {R"("stage": 2, "reduce_bucket_size": -1})", "zero_optimization.reduce_bucket_size"},
       {R"("stage": 2}, "fp16": {"enabled": true})", "fp16.enabled"}}));
  const std::string text = R"({"train_batch_size": 8, "betas": [{"stage": 0}],
    "bf16": {"enabled": true},
    "zero_optimization": {
    )" + last_line + "}";
  CHECK_THAT(
      refusal([&] {
        imported({{"ds.json", text}}, {"model=llama3.1-8b", "training.seq_len=1024", "cluster.gpus=8"});
      }),
      contains("ds.json, line 4: " + key));
}

TEST_CASE("Files read the same as Windows saves them", "[import]") {
  const auto [name, text] = GENERATE(NamedTexts::value_type{"a.sh", megatron_script("")},
                                     NamedTexts::value_type{"a.yaml", seed("nemo/gpt.yaml")},
                                     NamedTexts::value_type{"a.toml", seed("torchtitan/llama.toml")});
  const std::vector<std::string> settings = {"cluster.gpus=32", "model.vocab=32000"};
  std::string utf16 = "\xff\xfe";
  for (const char letter : join(split(text, '\n'), "\r\n")) {
    utf16 += {letter, '\0'};
  }
  CHECK(imported({{name, utf16}}, settings).source.document() ==
        imported({{name, text}}, settings).source.document());
}

TEST_CASE("Broken settings are refused with their line", "[import]") {
  const auto [name, text] =
      GENERATE(NamedTexts::value_type{"a.yaml", "model:\n  hidden_size: a: b\n"},
               NamedTexts::value_type{"a.toml", "[model]\nname = llama3\n"},
               NamedTexts::value_type{"a.json", "{\"train_batch_size\": 8\n\"zero_optimization\": {}}"});
  const NamedTexts files = {{name, text}};
  CHECK_THAT(refusal([&] { imported(files); }), contains(name) && contains("line 2"));
}

TEST_CASE("Every real launch file gives its meaning", "[import][.samples]") {
  int compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(test::sample_file("launch"))) {
    std::filesystem::path path = entry.path();
    if (path.stem().extension() == ".meaning") {
      continue;
    }
    std::vector<std::string> files = {path};
    const Json meaning = parse_json(read_text(path.replace_extension(".meaning.json")), path);
    const Json supplied = {{"cluster.gpu", "h100-sxm"},    {"cluster.gpus", meaning.value("recipe_gpus", 64)},
                           {"model.vocab", 32000},         {"plan.micro_batch", 1},
                           {"training.global_batch", 128}, {"training.seq_len", 4096},
                           {"training.precision", "bf16"}};
    std::vector<std::string> settings;
    for (const std::string key : meaning["not_stated"]) {
      if (key == "model") {
        files.push_back(test::sample_file("hf-configs/llama-3.1-8b.json"));
      } else if (supplied.contains(key) && (key != "training.global_batch" || files.size() > 1)) {
        settings.push_back(fmt::format("{}={}", key, supplied[key].dump()));
      }
    }
    const Json got = to_json(import_run(files, settings).scenario).flatten();
    const Json wanted = meaning["scenario"].flatten();
    for (const auto& member : wanted.items()) {
      INFO(files.front() << ": " << member.key());
      CHECK(got.value(member.key(), Json()) == member.value());
    }
    ++compared;
  }
  CHECK(compared >= 16);
}

}  // namespace lockstep::analysis
