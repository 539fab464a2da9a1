// Whole runs from scenarios: what the keys mean for checkpoints, failures and the bills.
#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "analysis/run.hpp"
#include "analysis/whole_run/small_run.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using test::contains;
using test::near;

TEST_CASE("with no failures and no checkpoint section a run is just its steps", "[whole-run]") {
  const RunResult result = run_with({});
  const Json json = to_json(*result.whole_run);
  CHECK_THAT(at(json, "/days/p95"), near(std::ceil(1e13 / 32768) * result.step->time / day));
  CHECK(at(json, "/goodput") == 1);
  CHECK(json["checkpoint"]["mode"] == "none");
}

TEST_CASE("a scenario's goodput matches the exact formula, and its parts sum to its days", "[whole-run]") {
  const Json json = whole_run_with(
      {R"(failures={"mtbf": "11134.8s", "detect": "30s", "restart": "90s"})",
       R"(checkpoint={"interval": "1100s", "mode": "sync", "write_time": "60s", "read_time": "600s"})"});
  CHECK_THAT(at(json, "/goodput"), near(1100 / 1304.17, 0.002));
  CHECK_THAT(at(json, "/checkpoint/young_interval_s"), near(std::sqrt(2 * 60 * 11134.8)));
  double sum = 0;
  for (const Json& part : json["split_days"]) {
    sum += part.get<double>();
  }
  CHECK_THAT(sum, near(at(json, "/days/mean")));
  int trials = 0;
  for (const Json& bin : json["days_histogram"]) {
    trials += bin["trials"].get<int>();
  }
  CHECK(trials == 40);
}

TEST_CASE("a checkpoint is written once, by the nodes that hold its shards", "[whole-run]") {
  const auto checkpoint_with = [](const std::vector<std::string>& settings) {
    return run_with(settings).whole_run->checkpoint;
  };
  CHECK_THAT(checkpoint_with({}).size.value, near(state_bytes));
  CHECK_THAT(checkpoint_with({"training.moment_precision=bf16"}).size.value, near(state_bytes * 10 / 14));
  CHECK_THAT(checkpoint_with({}).saving.write.value, near(state_bytes / (4 * 40e9), 1e-6));
  CHECK_THAT(checkpoint_with({"plan.zero=0"}).saving.write.value, near(state_bytes / 40e9, 1e-6));

  const CheckpointCosts slow = checkpoint_with(
      {R"(cluster.storage={"bandwidth": "10GB/s", "read_bandwidth": "20GB/s"})", "checkpoint.mode=async"});
  CHECK_THAT(slow.stall.value, near(0.7 + state_bytes / 32 / 63e9, 1e-6));
  CHECK_THAT((slow.saving.write - slow.stall).value, near(state_bytes / 10e9, 1e-6));
  CHECK_THAT(slow.saving.read.value, near(state_bytes / 20e9, 1e-6));
}

TEST_CASE("a drain through the training fabric slows the steps beside it", "[whole-run]") {
  std::vector<std::string> settings = {"cluster.nics_per_node=1", "checkpoint.mode=async",
                                       "checkpoint.interval=1min", "checkpoint.drain_slowdown=1"};
  const RunResult apart = run_with(settings);
  settings.emplace_back("cluster.storage.shares_fabric=true");
  const RunResult shared = run_with(settings);
  CHECK(apart.whole_run->checkpoint.step_while_draining == apart.step->time);
  CHECK(*shared.whole_run->checkpoint.step_while_draining > shared.step->time * 1.1);
  CHECK(shared.whole_run->goodput() < apart.whole_run->goodput());
}

TEST_CASE("a save that outlasts the interval stalls, and says so", "[whole-run]") {
  const RunResult result =
      run_with({R"(checkpoint={"interval": "1min", "mode": "async", "write_time": "4min"})"});
  CHECK_THAT(result.whole_run->goodput(), near(0.25, 1e-4));
  CHECK_THAT(join(result.warnings), contains("training stalls"));
}

TEST_CASE("rates scale with the cluster, and a stated rate rescales a table of causes", "[whole-run]") {
  CHECK_THAT(at(whole_run_with({"failures.per_1000_node_days=5"}), "/mtbf_s"), near(86400.0 * 1000 / 20));
  const std::string causes = R"(failures.causes=[{"name": "hbm", "per": "gpu", "per_1000_days": 1},
    {"name": "fan", "per": "node", "per_1000_days": 2}, {"name": "bug", "per": "job", "per_1000_days": 10}])";
  CHECK_THAT(at(whole_run_with({causes}), "/mtbf_s"), near(86400.0 * 1000 / 50));

  const Json rescaled = whole_run_with({causes, "failures.mtbf=2h"});
  CHECK_THAT(at(rescaled, "/mtbf_s"), near(7200));
  CHECK_THAT(at(rescaled, "/causes/0/interruptions") / at(rescaled, "/interruptions"), near(32.0 / 50, 0.02));
}

TEST_CASE("a job answers for its share of the installed switches", "[whole-run]") {
  // 2,048 GPUs on rails have 64 leaves and 32 spines.
  const Json json =
      whole_run_with({"cluster.installed_gpus=2048", "cluster.fabric.kind=rail-optimized",
                      R"(failures.causes=[{"name": "switch", "per": "switch", "per_1000_days": 1}])"});
  CHECK_THAT(at(json, "/mtbf_s"), near(86400.0 * 1000 / (96.0 * 32 / 2048)));
}

TEST_CASE("a local disk survives a crash but not a broken node, and a peer's memory both", "[whole-run]") {
  const auto share_served = [](const std::string& medium) {
    const Json json = whole_run_with({R"(failures.causes=[{"name": "node", "per_1000_days": 300},
        {"name": "crash", "per_1000_days": 600, "needs_repair": false},
        {"name": "power", "per_1000_days": 100, "wipes_fast_tier": true}])",
                                      "checkpoint.interval=2h", "checkpoint.fast.interval=10s",
                                      "checkpoint.fast.medium=" + medium});
    return at(json, "/checkpoint/fast/reloads") / at(json, "/interruptions");
  };
  CHECK_THAT(share_served("local-disk"), near(0.6, 0.02));
  CHECK_THAT(share_served("peer-memory"), near(0.9, 0.02));
}

TEST_CASE("a setting that cannot help is named", "[whole-run]") {
  const auto warnings_with = [](const std::string& setting) {
    return join(run_with({"failures.mtbf=1d", setting}).warnings);
  };
  CHECK_THAT(warnings_with(R"(checkpoint.fast={"interval": "1min", "medium": "local-disk"})"),
             contains("survives none"));
  CHECK_THAT(warnings_with(R"(checkpoint={"write_time": "9s", "overhead": "1s"})"),
             contains("overhead has no effect"));
  CHECK_THAT(warnings_with("failures.repair=2d"), contains("without failures.spares"));
}

TEST_CASE("spares are paid for and idle", "[whole-run]") {
  const RunResult result = run_with({R"(failures={"mtbf": "1d", "spares": 2})",
                                     R"(cluster.facility={"host_watts_per_gpu": 100, "pue": 1.5})"});
  const Json json = to_json(*result.whole_run);
  const double hours = at(json, "/days/mean") * 24;
  CHECK_THAT(at(json, "/gpu_hours"), near(48 * hours));
  CHECK_THAT(at(json, "/cost_usd"), near(2 * 48 * hours));
  const double busy = 32 * 24 * (at(json, "/split_days/training") + at(json, "/split_days/lost_work"));
  const double idle_watts = result.scenario.cluster.gpu.idle_power_watts;
  CHECK_THAT(at(json, "/energy_mwh"),
             near(1.5 * (busy * 800 + (48 * hours - busy) * (idle_watts + 100)) / 1e6));
}

TEST_CASE("with no spares, going on with three replicas of four keeps about three quarters", "[whole-run]") {
  const test::ScratchFolder folder;
  const std::string log = folder.write("log.csv", "node,start,end,cause\nn0,1d,41d,=fan\nn1,9000d,9000d,\n");
  std::vector<std::string> settings = {"failures.trace=" + log,         "failures.trace_nodes=4",
                                       "failures.trace_start=0s",       "failures.spares=0",
                                       "checkpoint.interval=1h",        "cluster.nic_bandwidth=1000Tb/s",
                                       "cluster.gpu.host_link=1000Tb/s"};
  CHECK_THAT(at(whole_run_with(settings), "/split_days/waiting"), near(40, 1e-3));

  settings.emplace_back("failures.without_spares=shrink");
  const RunResult result = run_with(settings);
  CHECK_THAT(at(to_json(*result.whole_run), "/split_days/fewer_replicas"), near(10, 0.01));
  const Table events(events_csv(*result.whole_run), "events", {"event", "gpus"});
  std::vector<std::string> history;
  for (const Table::Row& row : events.rows()) {
    history.push_back(events.text(row, "event") + events.text(row, "cause") + " " + events.text(row, "gpus"));
  }
  CHECK(join(history) == "start 32, failure'=fan 32, resume 24, regrow 24, resume 32, finish 32");
}

TEST_CASE("the chance of a deadline is the share of trials within it", "[whole-run]") {
  const double median = at(whole_run_with({"failures.mtbf=3h"}), "/days/p50");
  CHECK(at(whole_run_with({"failures.mtbf=3h", "deadline=" + exact(median * day)}), "/deadline/chance") ==
        0.5);
}

TEST_CASE("the same seed gives the same bytes", "[whole-run]") {
  const std::vector<std::string> settings = {"failures=llama3", "failures.weibull_shape=0.7"};
  CHECK(json_text(whole_run_with(settings)) == json_text(whole_run_with(settings)));
  CHECK(whole_run_with({"failures=llama3", "seed=2"}) != whole_run_with({"failures=llama3", "seed=3"}));
}

TEST_CASE("a run that cannot finish says so", "[whole-run]") {
  CHECK_THAT(test::refusal<RunError>([] {
               run_with({"failures.mtbf=1min", "checkpoint.read_time=1h"});
             }),
             contains("does not finish"));
}

TEST_CASE("Llama 3.1 405B takes the time, and meets the failures, that Meta reports", "[whole-run]") {
  const RunResult result =
      run(resolve(ScenarioSource::from_file(test::project_file("examples/llama3-405b-16k.json"))));
  const Json json = to_json(*result.whole_run);
  const double days = at(json, "/days/mean");
  CHECK((days > 60 && days < 92));
  CHECK(std::abs(at(json, "/gpu_hours") / 30.84e6 - 1) < 0.12);
  CHECK_THAT(at(json, "/interruptions") * 54 / days, near(419, 0.03));
  CHECK_THAT(at(json, "/planned_stops") * 54 / days, near(47, 0.03));
  CHECK(at(json, "/goodput") > 0.9);
}

}  // namespace
}  // namespace lockstep::analysis
