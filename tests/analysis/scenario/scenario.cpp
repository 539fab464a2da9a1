// Reading scenarios: presets, settings, defaults and refusals.
#include <nlohmann/json.hpp>

#include "analysis/scenario/schema.hpp"
#include "analysis/scenarios.hpp"
#include "common/input/files.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using analysis::ScenarioSource;

std::string refusal_of(const Settings& settings) {
  return refusal([&] { small_scenario(settings); });
}

TEST_CASE("a resolved scenario resolves to itself", "[scenario]") {
  for (int seed = 0; seed < 20; ++seed) {
    const Json resolved = to_json(small_scenario(random_job(seed)));
    const Json reread = parse_json(json_text(resolved), "resolved");
    CHECK(json_text(to_json(analysis::resolve(ScenarioSource(reread, "resolved", ".")))) ==
          json_text(resolved));
  }
}

TEST_CASE("a key inside a preset starts from that preset", "[scenario]") {
  const auto scenario = small_scenario({"model=LLAMA3.1-8B", "model.Layers=4", "cluster.gpu.memory=40GB"});
  CHECK(scenario.model->layers == 4);
  CHECK(scenario.model->hidden == 4096);
  CHECK(scenario.cluster.gpu.memory.value == 40e9);
  CHECK(scenario.cluster.gpu.memory_bandwidth.value == 3350e9);
}

TEST_CASE("a new way of giving the failure rate replaces the preset's", "[scenario]") {
  const auto scenario = small_scenario({"training.tokens=1e9", "failures=llama3", "failures.mtbf=2h"});
  CHECK(scenario.failures->mtbf == 2 * hour);
  CHECK(!scenario.failures->causes);
}

TEST_CASE("paths are relative to the file that gives them", "[scenario]") {
  const ScratchFolder folder;
  folder.write("site/gpu.json", R"({"preset": "a100-80gb", "memory": "7GB"})");
  folder.write("site/cluster.json", R"({"gpu": "gpu.json", "gpus": 2})");
  folder.write("site/loop.json", R"({"preset": "loop.json"})");
  ScenarioSource source = ScenarioSource::from_file(
      folder.write("s.json", R"({"cluster": {"preset": "site/cluster.json", "gpus": 4}})"));
  const auto cluster = analysis::resolve(source, analysis::Needs::Cluster).cluster;
  CHECK(cluster.gpus == 4);
  CHECK(cluster.gpu.memory.value == 7e9);
  source.set("cluster=site/loop.json");
  CHECK_THAT(refusal([&] { analysis::resolve(source, analysis::Needs::Cluster); }), contains("circle"));
}

TEST_CASE("thousands of unknown keys are one problem", "[scenario]") {
  Json plan;
  for (int index = 0; index < 2000; ++index) {
    plan[std::to_string(index)] = 0;
  }
  CHECK_THAT(refusal_of({"plan=" + plan.dump()}), contains("plan: it has 2,000 keys"));
}

TEST_CASE("all of a scenario's problems are reported together, each once", "[scenario]") {
  const std::string message = refusal_of({"plan.micro_bacth=2", "cluster.nic_bandwidth=50",
                                          "software=megatron-cor", "training.seq_len=1.5", "seed=-1"});
  CHECK_THAT(message, contains("5 problems"));
  CHECK_THAT(message, contains(R"(plan.micro_bacth: unknown key; did you mean "micro_batch"?)"));
  CHECK_THAT(message, contains("cluster.nic_bandwidth: \"50\" has no unit"));
  CHECK_THAT(message, contains(R"(did you mean "megatron-core"?)"));
}

TEST_CASE("impossible plans are refused with the values that clash", "[scenario]") {
  CHECK_THAT(refusal_of({"model=llama3.1-405b", "cluster.gpus=16384", "plan.tp=8", "plan.cp=16", "plan.pp=16",
                         "plan.dp=4"}),
             contains("8,192") && contains("16,384"));
  CHECK_THAT(refusal_of({"model.heads=52", "model.head_dim=64", "plan.tp=8"}),
             contains("52") && contains("plan.tp"));
  CHECK_THAT(refusal_of({"cluster.gpu=a100-80gb", "training.precision=fp8"}), contains("bf16"));
  CHECK_THAT(refusal_of({"cluster.gpus=1e9"}), contains("limit"));
  CHECK_THAT(refusal_of({"model=null"}), contains("model: this required key is missing"));
  CHECK_THAT(refusal_of({"training=null"}), contains("the job is missing"));
  CHECK_THAT(refusal_of({"format_version=2"}), contains("upgrade"));
}

TEST_CASE("settings that have no effect are not passed over in silence", "[scenario]") {
  CHECK_THAT(small_scenario({"failures.mtbf=3h"}).warnings.at(0), contains("training.tokens"));
}

TEST_CASE("the schema and the reference come from the keys", "[scenario]") {
  const Json tp = analysis::scenario_schema()["properties"]["plan"]["properties"]["tp"];
  CHECK(tp["type"] == "integer");
  CHECK(tp["default"] == 1);
  INFO("Regenerate it: build/lockstep schema --text > docs/keys.md");
  const bool is_current = read_text(project_file("docs/keys.md")) == analysis::key_reference();
  CHECK(is_current);
}

}  // namespace
}  // namespace lockstep::test
