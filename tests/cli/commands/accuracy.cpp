// The simulator against published measurements. Each bound lies a little above the error that
// docs/validation.md reports, so that a change which makes accuracy worse fails here.
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/input/json.hpp"
#include "common/input/table.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

Json json_from(std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  const Outcome outcome = run_lockstep(arguments);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return parse_json(outcome.out, "output");
}

double mean(const Json& errors) {
  return errors.at("mean_error").get<double>();
}

double share(const Json& counted) {
  return counted.at("count").get<double>() / counted.at("of").get<double>();
}

/// One field of each point of a sweep, in the points' order.
std::vector<double> column(const Table& results, const char* name) {
  std::vector<double> values;
  for (const Table::Row& row : results.rows()) {
    values.push_back(results.number(row, name).value());
  }
  return values;
}

/// Of a study whose points must all fit in memory.
Table swept(const std::string& study) {
  const ScratchFolder folder;
  const std::string out = folder.path() / "study";
  json_from({"sweep", project_file("examples/studies/" + study), "--out", out});
  Table results(read_text(out + "/results.csv"), "results.csv", {"status"});
  for (const Table::Row& row : results.rows()) {
    REQUIRE(results.text(row, "memory.fits") == "true");
  }
  return results;
}

TEST_CASE("published training runs are reproduced", "[accuracy]") {
  const Json result = json_from({"validate", "--only", "training"});
  const Json& steps = result.at("training");
  CHECK(steps.at("rows") == 293);
  CHECK(mean(steps) < 0.034);
  CHECK(mean(steps["by_software"]["megatron-2022"]) < 0.034);
  CHECK(mean(steps["by_software"]["megatron-core"]) < 0.05);
  CHECK(mean(steps["by_software"]["pytorch-fsdp"]) < 0.028);
  CHECK(mean(steps["by_size"]["513-4,096 GPUs"]) < 0.045);
  CHECK(std::abs(steps["by_source"]["llama3"].at("worst_error").get<double>()) < 0.08);
  CHECK(share(steps.at("ordered_pairs")) > 0.95);
  CHECK(share(steps.at("fitting")) > 0.98);
  CHECK(mean(result.at("memory")) < 0.015);
}

TEST_CASE("recent training runs are reproduced, and ranked as measured", "[accuracy]") {
  const Json steps = json_from({"validate", "--only", "training-recent"}).at("training-recent");
  CHECK(steps.at("rows") == 219);
  CHECK(mean(steps["by_kind"]["dense"]) < 0.053);
  CHECK(mean(steps["by_kind"]["experts"]) < 0.08);
  CHECK(mean(steps["by_source"]["deepseek"]) < 0.08);
  CHECK(steps["ranking"]["mean_loss"] < 0.01);
  CHECK(share(steps.at("fitting")) > 0.97);
}

TEST_CASE("published peaks of memory are reproduced, and most runs that ran out are caught", "[accuracy]") {
  const Json result = json_from({"validate", "--only", "memory"});
  CHECK(mean(result["memory"]["by_source"]["simumax-b200"]) < 0.025);
  CHECK(mean(result["memory"]) < 0.12);
  CHECK(share(result["outcomes"]["ran"]) > 0.98);
  CHECK(share(result["outcomes"]["out_of_memory"]) > 0.75);
}

TEST_CASE("published dispatches are reproduced", "[accuracy]") {
  const Json dispatches = json_from({"validate", "--only", "dispatch"}).at("dispatch");
  CHECK(dispatches.at("rows") == 245);
  CHECK(mean(dispatches) < 0.13);
}

TEST_CASE("published collectives and inference runs are reproduced", "[accuracy]") {
  const Json result = json_from({"validate", "--only", "collectives,inference"});
  CHECK(result["collectives"].at("rows") == 541);
  CHECK(mean(result["collectives"]["by_size"]["from 16 MiB"]) < 0.063);
  CHECK(mean(result["collectives"]["by_size"]["below 16 MiB"]) < 0.105);
  CHECK(result["inference"].at("rows") == 30);
  CHECK(mean(result["inference"]) < 0.09);
}

TEST_CASE("published servers under load are reproduced", "[accuracy]") {
  const Json metrics = json_from({"validate", "--only", "serving"})["serving"].at("by_metric");
  CHECK(mean(metrics.at("output_tokens_per_s")) < 0.08);
  CHECK(mean(metrics.at("tpot_s")) < 0.09);
  CHECK(metrics.at("ttft_s").at("median_error") < 0.12);
}

TEST_CASE("congestion comes close to a packet-level simulator's", "[accuracy]") {
  const Json cases = json_from({"validate", "--only", "contention"})["contention"];
  CHECK(cases["simulated"] == true);
  CHECK(cases["rows"] == 39);
  CHECK(cases["mean_error"] < 0.07);
  CHECK(std::abs(cases["worst_error"].get<double>()) < 0.4);
}

TEST_CASE("single reports of collectives are reproduced, but for one timed iteration", "[accuracy]") {
  const Json reports = json_from({"validate", project_file("analysis/measured/collectives-reported.csv")});
  for (const Json& row : reports["collectives"]["comparisons"]) {
    CAPTURE(row.dump());
    CHECK(std::abs(row["error"].get<double>()) < (row["source"] == "nccl-1218" ? 0.45 : 0.16));
  }
}

TEST_CASE("the headline example has Meta's throughput, and more on half the GPUs", "[accuracy]") {
  const auto tflops = [](const std::string& gpus) {
    const Json result = json_from({"run", project_file("examples/llama3-405b-16k.json"), "--set",
                                   "cluster.gpus=" + gpus, "--set", "trials=1"});
    return result["step"].at("tflops_per_gpu").get<double>();
  };
  const double half = tflops("8192");
  const double whole = tflops("16384");
  CHECK_THAT(half, near(430, 0.08));
  CHECK_THAT(whole, near(400, 0.05));
  CHECK(whole < half);
}

TEST_CASE("H100s beat A100s by the factors that MosaicML published", "[accuracy]") {
  const Table results = swept("h100-against-a100.json");
  const std::vector<double> speed = column(results, "step.tokens_per_s");
  const std::vector<double> cost = column(results, "run.cost_usd");
  // Each of the four models has three points.
  enum Point : size_t { A100, H100, H100InFp8, Points };
  REQUIRE(speed.size() == 4 * Points);

  constexpr size_t mpt_7b = 2 * Points;
  CHECK_THAT(speed[mpt_7b + H100] / speed[mpt_7b + A100], near(2.2, 0.12));
  CHECK_THAT(speed[mpt_7b + H100InFp8] / speed[mpt_7b + A100], near(3, 0.13));
  CHECK_THAT(1 - cost[mpt_7b + H100InFp8] / cost[mpt_7b + A100], near(0.3, 0.2));
  const auto fp8_gain = [&](size_t model) { return speed[model + H100InFp8] / speed[model + H100]; };
  for (size_t model = Points; model < speed.size(); model += Points) {
    CHECK(fp8_gain(model) > fp8_gain(model - Points));
  }
}

TEST_CASE("one model trains on every device, below its peak", "[accuracy]") {
  const std::vector<double> mfu = column(swept("every-device.json"), "step.mfu");
  CHECK(mfu.size() == 22);
  for (const double each : mfu) {
    // Recomputing every layer spends about a quarter of the FLOPs.
    CHECK(each < 0.75);
    CHECK(each > 0.05);
  }
}

TEST_CASE("a calibrated profile gives the error that calibration reported", "[accuracy]") {
  const ScratchFolder folder;
  const std::string steps = project_file("examples/own-runs/steps.csv");
  const std::string cluster = project_file("examples/own-runs/cluster.json");
  const std::string profile = folder.path() / "profile.json";
  const Json errors = json_from({"calibrate", steps, "--on", cluster, "--out", profile}).at("training");
  CHECK(mean(errors["after"]) < mean(errors["before"]) / 2);
  const Json again = json_from({"validate", steps, "--on", cluster, "--set", "software=" + profile});
  CHECK_THAT(mean(again["training"]), near(mean(errors["after"]), 1e-6));
}

}  // namespace
}  // namespace lockstep::test
