// What is exported imports as the same job, and what a framework would refuse is refused.
#include "analysis/exports/export.hpp"

#include <nlohmann/json.hpp>

#include "analysis/imports/import.hpp"
#include "analysis/scenarios.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using test::contains;
using test::refusal;

/// Each of these keys comes back as it was, unless the export warned of it.
void check_round_trip(const Scenario& scenario, ExportTarget target) {
  const ExportedJob job = export_job(scenario, target);
  const test::ScratchFolder folder;
  const Scenario back =
      import_run({folder.write(target == ExportTarget::Megatron ? "a.sh" : "a.toml", job.text)},
                 {"cluster.gpu=h100-sxm", "cluster.gpus=" + std::to_string(scenario.cluster.gpus)})
          .scenario;
  INFO(job.text);
  const Json before = to_json(scenario).flatten();
  const Json after = to_json(back).flatten();
  for (const char* key :
       {"/model/layers", "/model/hidden", "/model/ffn", "/model/vocab", "/model/experts", "/plan/tp",
        "/plan/cp", "/plan/pp", "/plan/dp", "/plan/ep", "/plan/virtual_stages", "/plan/micro_batch",
        "/plan/recompute", "/training/global_batch", "/training/seq_len", "/training/precision"}) {
    INFO(key);
    CHECK(after.at(key) == before.at(key));
  }
  CHECK((back.plan.zero == scenario.plan.zero || join(job.warnings).find("plan.zero") != std::string::npos));
}

}  // namespace

TEST_CASE("Random jobs come back from Megatron's arguments, unless it would refuse them", "[export]") {
  int exported = 0;
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    INFO("seed " << seed);
    const Scenario scenario = test::small_scenario(test::random_job(seed));
    if (refusal([&] { export_job(scenario, ExportTarget::Megatron); }).empty()) {
      check_round_trip(scenario, ExportTarget::Megatron);
      ++exported;
    }
  }
  CHECK(exported >= 25);
}

TEST_CASE("Plans come back from torchtitan's settings", "[export]") {
  test::Settings settings =
      GENERATE(test::Settings{}, test::Settings{"plan.tp=2", "plan.cp=2", "plan.recompute=full"},
               test::Settings{"plan.pp=2", "plan.virtual_stages=2", "plan.micro_batch=2"},
               test::Settings{"plan.pp=4", "plan.schedule=zero-bubble-v", "training.precision=fp8"});
  settings.insert(settings.begin(), {"model=llama3.1-8b", "software=torchtitan", "cluster.gpus=32",
                                     "plan.zero=3", "plan.order=tp-cp-dp-pp", "training.global_batch=128"});
  check_round_trip(test::small_scenario(settings), ExportTarget::Torchtitan);
}

TEST_CASE("A plan that the framework would refuse is refused by its key", "[export]") {
  const auto refused = [](ExportTarget target, const test::Settings& settings) {
    return refusal([&] { export_job(test::small_scenario(settings), target); });
  };
  using enum ExportTarget;
  CHECK_THAT(refused(Megatron, {"plan.pp=2", "plan.zero=2"}), contains("plan.zero"));
  CHECK_THAT(refused(Megatron, {"plan.pp=2", "plan.schedule=zero-bubble"}), contains("plan.schedule"));
  CHECK_THAT(refused(Megatron, {"plan.tp=2", "plan.tp_overlap=true", "plan.sequence_parallel=false"}),
             contains("plan.tp_overlap"));
  CHECK_THAT(refused(Torchtitan, {"model=llama3.1-8b", "plan.zero=1"}), contains("plan.zero"));
  CHECK_THAT(refused(Torchtitan, {"model=qwen3-32b", "plan.zero=3", "plan.order=tp-cp-dp-pp", "plan.pp=2"}),
             contains("plan.pp"));
  CHECK_THAT(refused(Torchtitan, {"plan.zero=3"}), contains("model"));
}

TEST_CASE("A description stays a comment in an exported script", "[export]") {
  const Scenario scenario =
      test::small_scenario({R"(description="x\ntouch made")", R"(model.name="y\ntouch made")"});
  CHECK_THAT("\n" + export_job(scenario, ExportTarget::Megatron).text, !contains("\ntouch"));
}

}  // namespace lockstep::analysis
