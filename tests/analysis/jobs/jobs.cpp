// Several jobs on one machine, against closed forms.
#include "analysis/jobs/jobs.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "analysis/step/timeline.hpp"
#include "analysis/step/trace_export.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using analysis::JobResult;
using analysis::RunResult;

/// Two leaves of eight one-GPU nodes, whose uplinks together are half as fast as one NIC.
RunResult run_jobs(const std::vector<std::string>& jobs, Settings settings = {},
                   const sim::ReplayOptions& options = {}) {
  settings.insert(settings.begin(),
                  {"cluster.gpus=24", "cluster.gpus_per_node=1", "cluster.fabric.switch_ports=16",
                   "cluster.fabric.oversubscription=16", "jobs=[" + join(jobs) + "]"});
  return analysis::run(small_scenario(settings), options);
}

/// On the n-th node of the first two leaves.
std::string all_reduce(int node, const std::string& bytes, const std::string& more = "") {
  return fmt::format(
      R"({{"name": "job{}", "gpus": 2, "placement": [{}, {}], "collective": {{"bytes": "{}"}}{}}})", node,
      node, node + 8, bytes, more);
}

TEST_CASE("n all-reduces on one bottleneck take n times as long, whatever their sizes", "[jobs]") {
  const int count = GENERATE(2, 3);
  const std::string last = GENERATE("1GB", "37MB");
  std::vector<std::string> jobs = {all_reduce(0, last)};
  for (int job = 1; job < count; ++job) {
    jobs.push_back(all_reduce(job, "1GB"));
  }
  const RunResult result = run_jobs(jobs);
  CHECK_THAT(result.jobs->jobs[1].alone.value, near(1e9 / 25e9));
  for (const JobResult& job : result.jobs->jobs) {
    CHECK_THAT(job.slowdown(), near(count, 1e-6));
    CHECK_THAT(result.jobs->all.machine->router->link_name(job.slowed_by->links.front()), contains("spine"));
    CHECK(result.jobs->jobs[job.slowed_by->job].name != job.name);
  }
}

TEST_CASE("a job of higher priority does not feel one of lower, which gets what is left", "[jobs]") {
  // The first job computes for as long as its all-reduce takes alone.
  const ScratchFolder folder;
  folder.write("trace.json",
               R"({"format_version": 2, "ranks": 2, "programs": [{"ranks": "0-1", "block": "step"}],
    "communicators": [{"name": "all", "groups": ["0-1"]}],
    "blocks": [{"name": "step", "operations": [{"op": "timed", "duration": "40ms"},
                                               {"op": "all_reduce", "communicator": "all", "bytes": "1GB"}]}]})");
  const auto slowdowns = [&](int priority) {
    const RunResult result = run_jobs(
        {fmt::format(R"({{"name": "trace", "gpus": 2, "placement": [0, 8], "trace": "{}", "priority": {}}})",
                     folder.path().string(), priority),
         all_reduce(1, "100GB")});
    return std::pair(result.jobs->jobs[0].slowdown(), result.jobs->jobs[1].slowdown());
  };
  CHECK_THAT(slowdowns(1).first, near(1, 0.002));
  CHECK_THAT(slowdowns(1).second, near(2, 0.005));
  // With equal priorities its all-reduce takes twice as long, and the other job gets 80 of each 120 ms.
  CHECK_THAT(slowdowns(0).first, near(1.5, 1e-3));
  CHECK_THAT(slowdowns(0).second, near(1.5, 0.005));
}

TEST_CASE("the highest of many priorities is not slowed by all-to-alls below it", "[jobs]") {
  const int priorities = GENERATE(3, 4);
  const int seed = GENERATE(1, 2);
  std::vector<std::string> jobs;
  for (int job = 0; job < priorities; ++job) {
    jobs.push_back(fmt::format(R"({{"name": "job{0}", "gpus": 32, "placement": "random", "priority": {0},
        "model": {{"preset": "qwen3-30b-a3b", "layers": 2}}, "plan": {{"ep": 16}}}})",
                               job));
  }
  const RunResult result = analysis::run(small_scenario(
      {fmt::format("seed={}", seed), "software=megatron-core", "training.global_batch=64", "cluster.gpus=128",
       R"(cluster.fabric={"flow_control": "pfc", "oversubscription": 4})", "jobs=[" + join(jobs) + "]"}));
  CHECK_THAT(result.jobs->jobs.back().slowdown(), near(1, 0.01));
}

TEST_CASE("a starved job is given up, and its step is a lower bound", "[jobs]") {
  // Three priorities up, a job that never pauses leaves a billionth of the link.
  const std::string size = GENERATE("1GB", "10MB");
  const RunResult result =
      run_jobs({all_reduce(0, size), all_reduce(1, "1GB", R"(, "priority": 1)"),
                all_reduce(2, "1GB", R"(, "priority": 2)"), all_reduce(3, "1GB", R"(, "priority": 3)")});
  const Json jobs = to_json(result)["jobs"];
  for (const int starved : {0, 1, 2}) {
    CHECK(jobs[starved]["starved"] == true);
    CHECK(jobs[starved]["slowdown"] >= 100);
    const analysis::Step& step = result.jobs->jobs[starved].step;
    CHECK_THAT(step.breakdown[workloads::Purpose::OtherComm].value, near(step.time.value));
  }
  // The job just below the top gets a thousandth, so that is what its bound must stay under.
  CHECK(jobs[2]["slowdown"] < 1000);
  CHECK(jobs[3]["starved"] == false);
  CHECK_THAT(result.jobs->jobs[3].slowdown(), near(1, 0.002));
  CHECK_THAT(join(result.warnings), contains(R"(jobs "job0", "job1", "job2": it is starved)"));
}

TEST_CASE("jobs that share a link are refused if their steps differ enormously", "[jobs]") {
  CHECK_THROWS_WITH(run_jobs({all_reduce(0, "1MB"), all_reduce(1, "101GB")}),
                    contains(R"(a step of "job1" takes)") && contains("at most 100,000 times"));
  CHECK_NOTHROW(
      run_jobs({all_reduce(0, "1MB"), R"({"name": "apart", "gpus": 2, "collective": {"bytes": "1TB"}})"}));
}

TEST_CASE("a default that no job takes draws a warning", "[jobs]") {
  const auto untaken = [](const std::string& job, const Settings& settings) {
    const RunResult result = run_jobs({job}, settings);
    std::vector<std::string> keys;
    for (const std::string& warning : result.warnings) {
      if (warning.find("no job t") != std::string::npos) {
        keys.push_back(warning.substr(0, warning.find(' ')));
      }
    }
    // A saved result states every key of every job, and that is no reason to warn.
    const analysis::ScenarioSource saved(to_json(result.scenario), "saved", ".");
    CHECK_THAT(join(resolve(saved).warnings), !contains("plan.") && !contains("cluster.placement"));
    return join(keys);
  };
  const Settings defaults = {"plan.pp=2", "plan.recompute=full", "cluster.placement=random"};
  CHECK(untaken(R"({"name": "a", "gpus": 4})", defaults) == "");
  CHECK(untaken(R"({"name": "a", "gpus": 4, "model": "llama3.1-8b", "plan": {"pp": 4}, "placement": "packed",
                    "training": {"seq_len": 512}, "software": "megatron-core"})",
                defaults) == "model, plan.pp, training.seq_len, software, cluster.placement");
  CHECK(untaken(all_reduce(0, "1GB"), {"failures=llama3"}) ==
        "model, training.global_batch, training.seq_len, failures");
}

TEST_CASE("a background load has an effect if any job crosses it", "[jobs]") {
  const std::string in_one_leaf = R"({"name": "near", "gpus": 2, "placement": [4, 5]})";
  const Settings load = {"cluster.fabric.background=0.5"};
  CHECK_THAT(join(run_jobs({in_one_leaf}, load).warnings), contains("background has no effect"));
  CHECK_THAT(join(run_jobs({in_one_leaf, all_reduce(0, "1GB")}, load).warnings), !contains("background"));
}

TEST_CASE("a trace is written of a single job only", "[jobs]") {
  const ScratchFolder folder;
  const analysis::Scenario scenario = run_jobs({R"({"name": "a", "gpus": 4})"}).scenario;
  CHECK_THROWS_WITH(export_trace(scenario, workloads::TraceFormat::Native, folder.path().string(), {}),
                    contains("jobs: writing a trace is for a single job"));
}

TEST_CASE("jobs that share no link run exactly as they do alone", "[jobs]") {
  const std::string job = R"({"name": "%", "gpus": 8, "plan": {"pp": 2}, "software": "megatron-core"})";
  const auto named = [&](const char* name) { return std::string(job).replace(job.find('%'), 1, name); };
  const RunResult result = run_jobs({named("a"), named("b")}, {"training.tokens=1e9", "failures=llama3"});
  const RunResult alone = analysis::run(
      small_scenario({"cluster.installed_gpus=24", "cluster.gpus_per_node=1",
                      "cluster.fabric.switch_ports=16", "cluster.fabric.oversubscription=16", "plan.pp=2",
                      "software=megatron-core", "training.tokens=1e9", "failures=llama3"}));
  for (const JobResult& each : result.jobs->jobs) {
    CHECK(each.step.time == alone.step->time);
    CHECK(each.memory->reserved == alone.memory->reserved);
    CHECK(each.whole_run->goodput() == alone.whole_run->goodput());
    CHECK(!each.shared);
  }
}

TEST_CASE("jobs with different software each keep their own speed where they hardly meet", "[jobs]") {
  const std::string first = GENERATE("ideal", "megatron-core");
  const RunResult result = run_jobs(
      {all_reduce(0, "1MB", fmt::format(R"(, "software": "{}", "priority": -1)", first)),
       R"({"name": "b", "gpus": 4, "placement": [1, 2, 9, 10], "software": "pytorch-fsdp", "plan": {"zero": 3}})"});
  CHECK(result.jobs->jobs[1].shared);
  CHECK_THAT(result.jobs->jobs[1].slowdown(), near(1, 0.002));
}

TEST_CASE("jobs that overlap or do not fit are refused by name", "[jobs]") {
  CHECK_THROWS_WITH(run_jobs({R"({"name": "first", "gpus": 2})", all_reduce(1, "1GB")}),
                    contains(R"("job1": it overlaps the job "first" on node1)"));
  CHECK_THROWS_WITH(run_jobs({all_reduce(0, "1GB"), R"({"name": "wide", "gpus": 24})"}),
                    contains(R"("wide": it needs 24 GPUs, but the jobs before it leave 22)"));
  CHECK_THROWS_WITH(run_jobs({R"({"name": "odd", "gpus": 8, "plan": {"tp": 3}})"}), contains(R"(job "odd")"));
  CHECK_THROWS_WITH(run_jobs({all_reduce(0, "1GB"), all_reduce(0, "1GB")}), contains("names an earlier job"));
}

TEST_CASE("a timeline shows a step of each job, under its name", "[jobs]") {
  const RunResult result =
      run_jobs({all_reduce(0, "1GB"), all_reduce(1, "1GB"), R"({"name": "apart", "gpus": 1})"}, {},
               {.recorded_ranks = {0, 2, 4}});
  const analysis::Step& all = result.replayed();
  CHECK_THAT(analysis::timeline_text(*all.trace, all.spans),
             contains("rank 0: job0") && contains("rank 2: job1") && contains("rank 4: apart"));
  CHECK_THAT((all.spans[0].end - all.spans[0].start).value, near(2 * 0.04, 1e-6));
}

TEST_CASE("beside each other, jobs fold, repeat, add up, and are never much faster than alone", "[random]") {
  int slowed = 0;
  for (int seed = 0; seed < 10; ++seed) {
    const Settings settings = random_neighbours(seed);
    INFO(seed);
    const RunResult folded = analysis::run(small_scenario(settings));
    const RunResult whole = analysis::run(
        resolve(analysis::ScenarioSource(to_json(folded.scenario), "saved", ".")), {.fold = false});
    CHECK_NOTHROW(json_text(to_json(folded)));
    for (size_t index = 0; const JobResult& job : folded.jobs->jobs) {
      const JobResult& unfolded = whole.jobs->jobs[index++];
      CHECK_THAT(job.alone.value, near(unfolded.alone.value, 1e-6));
      // Over hundreds of steps, a rounding error can change which steps meet.
      CHECK_THAT(job.step.time.value, near(unfolded.step.time.value, 0.002));
      CHECK(job.slowdown() > 0.98);
      Seconds total;
      for (const auto& part : analysis::parts_of(job.step.breakdown)) {
        total += part.second;
      }
      CHECK_THAT(total.value, near(job.step.time.value, 1e-6));
      slowed += job.slowed_by ? 1 : 0;
    }
  }
  CHECK(slowed > 7);
}

}  // namespace
}  // namespace lockstep::test
