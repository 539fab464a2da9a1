// What the keys for slow faults, racks, replica groups and recovery mean for a scenario's run.
#include <fmt/core.h>

#include <cmath>

#include "analysis/scenarios.hpp"
#include "analysis/whole_run/small_run.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using test::contains;
using test::near;

std::string slow_cause(const std::string& per) {
  return fmt::format(R"(failures.causes=[{{"name": "slow", "per": "{}", "per_1000_days": 100, )"
                     R"("effect": "slow", "slowdown": 40, "duration": "1h"}}])",
                     per);
}

TEST_CASE("a slow fault's step is that of the degraded machine", "[whole-run]") {
  const auto [per, degraded] = GENERATE(table<std::string, std::string>(
      {{"gpu", R"(degraded.slow_gpus=[{"rank": 0, "slowdown": 40}])"},
       {"nic", R"(degraded.slow_nics=[{"node": 0, "slowdown": 40}])"},
       {"switch", R"(degraded.slow_switches=[{"switch": "leaf0", "slowdown": 40}])"}}));
  const double step = run_with({degraded}).step->time.value;
  CHECK(step > 2 * run_with({}).step->time.value);
  CHECK_THAT(at(whole_run_with({slow_cause(per)}), "/causes/0/step_s"), near(step));
}

TEST_CASE("a stated rate scales the causes that stop the job, and leaves the others", "[whole-run]") {
  const Json json = whole_run_with({slow_cause("gpu"), "failures.mtbf=5h", "trials=400"});
  CHECK_THAT(at(json, "/mtbf_s"), near(5 * 3600));
  CHECK_THAT(at(json, "/causes/0/episodes"), near(32 * 0.1 * at(json, "/days/mean"), 0.01));
}

TEST_CASE("a log's slow faults last as it says, however many slowdowns it has", "[whole-run]") {
  // Only four of them are replayed. The first row keeps the log from repeating.
  std::string log = "node,start,end,slowdown\nn0,9999d,9999d,1\n";
  double lost = 0;
  for (int fault = 0; fault < 9; ++fault) {
    log += fmt::format("n0,{}h,{}h,{}\n", 10 * fault, 10 * fault + 5, 2 + fault);
    Json gpus;
    for (int rank = 0; rank < 8; ++rank) {
      gpus.push_back({{"rank", rank}, {"slowdown", 2 + fault}});
    }
    const std::string slow = "degraded.slow_gpus=" + gpus.dump();
    lost += 5 * (1 - run_with({}).step->time / run_with({slow}).step->time);
  }
  const test::ScratchFolder folder;
  const Json json = whole_run_with({"failures.trace=" + folder.write("faults.csv", log),
                                    "failures.trace_nodes=4", "failures.trace_start=0s"});
  CHECK_THAT(24 * at(json, "/split_days/slowdown"), near(lost, 0.01));
  CHECK(at(json, "/interruptions") == 0);
}

TEST_CASE("a restart grows with the job unless the scenario gives it", "[whole-run]") {
  const std::string preset = GENERATE("llama3", "meta-research-1");
  const auto restart = [&](int gpus, const std::string& setting) {
    return at(whole_run_with({"failures=" + preset, fmt::format("cluster.gpus={}", gpus), setting,
                              "training.global_batch=512", "trials=1"}),
              "/restart_s");
  };
  CHECK(restart(4096, "seed=1") > restart(32, "seed=1"));
  CHECK(restart(4096, "failures.restart=5min") == 300);
  CHECK_THAT(restart(4096, "failures.recovery=requeue"), near(545, 0.02));
  CHECK_THAT(restart(4096, "failures.recovery=in-place"), near(51, 0.05));
}

TEST_CASE("an asynchronous save stalls as measured ones do, and its drain halves the speed", "[whole-run]") {
  const Json json =
      whole_run_with({"failures.mtbf=42500s", "checkpoint.mode=async", "cluster.storage.bandwidth=2TB/s"});
  const double stall = at(json, "/checkpoint/stall_s");
  CHECK((stall > 0.2 && stall < 1.8));
  CHECK(at(json, "/checkpoint/interval_s") > 130);
  CHECK_THAT(at(json, "/checkpoint/slowdown_s"), near((at(json, "/checkpoint/write_s") - stall) / 2));
}

TEST_CASE("the store charges for every checkpoint that a corruption may reach back past", "[whole-run]") {
  const Json json = whole_run_with(
      {R"(failures.causes=[{"name": "SDC", "per_1000_days": 1, "effect": "corrupt", "duration": "5h"}])",
       "checkpoint.interval=1h"});
  CHECK(at(json, "/checkpoint/kept") == 2 + 5);
  CHECK_THAT(at(json, "/checkpoint/storage_usd"),
             near(7 * state_bytes / (1 << 30) * 0.07 * at(json, "/days/mean") / 30));
}

TEST_CASE("a replica group holds the whole state, and takes it from a peer over its NICs", "[whole-run]") {
  const RunResult result = run_with({"failures.mtbf=3h", "failures.replica_groups=2"});
  const RunResult hybrid = run_with({"plan.shard_group=2"});
  CHECK(result.step->time == hybrid.step->time);
  CHECK(result.memory->reserved == hybrid.memory->reserved);
  // Each of its 16 GPUs has a NIC of 50 GB/s.
  const double transfer = at(to_json(*result.whole_run), "/replica_groups/transfer_s");
  CHECK((transfer > state_bytes / 16 / 50e9 && transfer < 1.15 * state_bytes / 16 / 50e9));
  CHECK_THROWS_WITH(run_with({"failures.mtbf=3h", "failures.replica_groups=3"}), contains("a divisor of 4"));
}

TEST_CASE("a job leaves room for the spare trays of its racks, and pays for them", "[whole-run]") {
  const auto on_racks = [](test::Settings settings) {
    settings.insert(settings.begin(), {"cluster.gpu=gb200", "cluster.gpus=256", "training.global_batch=64",
                                       "failures.per_1000_node_days=20"});
    return run_with(settings);
  };
  const RunResult trays = on_racks({"failures.spares_per_domain=2"});
  CHECK(segment_of(trays.scenario.cluster) == 64);
  CHECK(trays.step->machine->gpu_of_rank[64] == 72);
  CHECK(trays.whole_run->spare_gpus == 4 * 2 * 4);
  // As many nodes outside the racks replace nothing.
  const RunResult outside = on_racks({"failures.spares=8"});
  CHECK(outside.whole_run->goodput() == on_racks({"failures.spares=0"}).whole_run->goodput());
  CHECK_THAT(join(outside.warnings), contains("spares_per_domain"));
  CHECK(trays.whole_run->goodput() > 1.5 * outside.whole_run->goodput());
  CHECK(on_racks({"failures.spares_per_domain=auto"}).whole_run->recovery->spares_per_domain > 0);
  CHECK_THROWS_WITH(on_racks({"failures.spares_per_domain=3", "cluster.segment_gpus=64"}),
                    contains("only 2 of"));
}

TEST_CASE("the automatic number of spares is cheaper than its neighbours", "[whole-run]") {
  const auto with_spares = [](const std::string& spares) {
    return whole_run_with({"cluster.gpus=512", "training.global_batch=64", "training.tokens=1e14",
                           "failures.per_1000_node_days=20", "failures.spares=" + spares, "trials=200"});
  };
  const Json chosen = with_spares("auto");
  for (const int change : {-1, 1}) {
    CHECK(at(chosen, "/cost_usd") <
          at(with_spares(std::to_string(chosen["spares"].get<int>() + change)), "/cost_usd"));
  }
}

TEST_CASE("an effect's keys are needed, and refused for other effects", "[whole-run]") {
  const auto [keys, message] = GENERATE(table<std::string, std::string>(
      {{R"("effect": "slow", "duration": "1h")", "causes.0.slowdown: the effect slow needs"},
       {R"("effect": "stall")", "causes.0.duration: the effect stall needs"},
       {R"("slowdown": 2)", "causes.0.slowdown: does not apply to the effect stop"},
       {R"("effect": "stall", "duration": "1s", "restart": "1s")", "causes.0.restart: does not apply"}}));
  CHECK_THROWS_WITH(run_with({R"(failures.causes=[{"name": "x", "per_1000_days": 1, )" + keys + "}]"}),
                    contains(message));
}

TEST_CASE("under any mix of faults the parts sum to the clock, and the result repeats", "[random]") {
  sim::TimeParts seen;
  for (int seed = 0; seed < 120; ++seed) {
    const test::Settings settings = test::random_whole_run(seed);
    INFO(join(settings, " "));
    const RunResult result = run(test::small_scenario(settings));
    const WholeRun& whole = *result.whole_run;
    CHECK_THAT(whole.trials.mean.wall().value, near(whole.trials.events.back().time.value, 1e-6));
    CHECK_THAT(whole.trials.mean[sim::Activity::Training].value, near(whole.ideal.value, 1e-6));
    CHECK(std::ranges::is_sorted(whole.trials.events, {}, &sim::Event::time));
    for (size_t part = 0; const Seconds time : whole.trials.mean.parts()) {
      CHECK(time >= Seconds{});
      seen[part++] += time;
    }
    if (seed % 4 == 0) {
      const ScenarioSource saved(to_json(result.scenario), "saved", ".");
      CHECK(to_json(*run(resolve(saved)).whole_run) == to_json(whole));
    }
  }
  CHECK(std::ranges::min(seen) > Seconds{});
}

}  // namespace
}  // namespace lockstep::analysis
