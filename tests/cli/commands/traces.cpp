// Traces out of the program and back in, and timelines.
#include <map>
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/input/json.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using Words = std::vector<std::string>;

const std::string traced_scenario = R"({
  "model": {"layers": 8, "hidden": 4096, "heads": 32, "ffn": 14336, "vocab": 32000},
  "cluster": {"gpu": "h100-sxm", "gpus": 16},
  "training": {"global_batch": 16, "seq_len": 4096}
})";

const std::vector<Words> plans = {
    {"plan.tp=2", "plan.pp=2", "plan.virtual_stages=2", "plan.zero=1"},
    {"plan.zero=3"},
    {"plan.tp=4", "plan.cp=2", "plan.tp_overlap=true", "plan.recompute=full"},
    {"plan.pp=4", "plan.schedule=zero-bubble"},
    {"model.experts=8", "model.top_k=2", "plan.ep=8", "training.expert_imbalance=0.2"},
};

Json result_of(Words arguments, const Words& settings = {}) {
  for (const std::string& setting : settings) {
    arguments.insert(arguments.end(), {"--set", setting});
  }
  arguments.emplace_back("--json");
  const Outcome outcome = run_lockstep(arguments);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return parse_json(outcome.out, "output");
}

double step_time(const Json& result) {
  return result["step"]["time_s"].get<double>();
}

TEST_CASE("a trace replays to the direct run's time: exactly if native, within 3% as Chakra", "[traces]") {
  for (const Words& plan : plans) {
    INFO(plan.front());
    const ScratchFolder folder;
    const std::string scenario = folder.write("s.json", traced_scenario);
    const double direct = step_time(result_of({"run", scenario}, plan));
    for (const auto& [format, bound] : {std::pair{"native", 1e-12}, std::pair{"chakra", 0.03}}) {
      const std::string trace = folder.path() / format;
      result_of({"trace", scenario, "--format", format, "--out", trace}, plan);
      CHECK_THAT(step_time(result_of({"replay", trace, "--on", scenario})), near(direct, bound));
    }
  }
}

TEST_CASE("the headline example's trace is a few megabytes", "[traces]") {
  const ScratchFolder folder;
  const Json written =
      result_of({"trace", project_file("examples/llama3-405b-16k.json"), "--out", folder.path()});
  CHECK(written["ranks"] == 16384);
  CHECK(written["size_bytes"] == std::filesystem::file_size(folder.path() / "trace.json"));
  CHECK(written["size_bytes"] < 5e6);
}

TEST_CASE("other tools' Chakra traces replay, no faster than their links allow", "[traces][.samples]") {
  const ScratchFolder folder;
  const std::string scenario = folder.write("s.json", R"({"cluster": {"gpu": "h100-sxm", "gpus": 8}})");
  for (const char* name : {"all-reduce-8", "all-to-all-4", "hybrid-8", "ring-send-recv-8"}) {
    INFO(name);
    const Json result = result_of({"replay", sample_file(std::string("chakra/") + name), "--on", scenario});
    const double mean_use = result["network"]["busiest_links"][0]["mean_use"];
    CHECK((mean_use > 0 && mean_use <= 1));
  }
  const Json recorded = result_of({"replay", sample_file("chakra/pytorch"), "--on", scenario});
  CHECK_THAT(recorded["warnings"].dump(), contains("recorded"));
}

TEST_CASE("a replay's folder says when each rank and each transfer ended", "[traces]") {
  const ScratchFolder folder;
  const std::string trace = folder.write("trace.json", R"({"ranks": 3,
      "communicators": [{"name": "pair", "pairs": [[2, 0]]}],
      "programs": [{"block": "take", "ranks": "0"}, {"block": "rest", "ranks": "1"}, {"block": "give", "ranks": "2"}],
      "blocks": [{"name": "take", "operations": [{"op": "receive", "communicator": "pair", "bytes": "900GB"}]},
                 {"name": "rest", "operations": [{"op": "timed", "duration": "5s"}]},
                 {"name": "give", "operations": [{"op": "timed", "duration": "1s"},
                    {"op": "send", "name": "=late", "communicator": "pair", "bytes": "900GB"}]}]})");
  const std::string cluster =
      folder.write("s.json", R"({"cluster": {"gpu": "h100-sxm", "gpus": 3}, "software": "ideal"})");
  const std::string out = folder.path() / "out";
  result_of({"replay", trace, "--on", cluster, "--out", out});
  CHECK(read_bytes(out + "/ranks.csv") ==
        "rank,gpu,end_s\n0,0,3.000000000\n1,1,5.000000000\n2,2,3.000000000\n");
  CHECK_THAT(read_bytes(out + "/transfers.csv"),
             contains("\n'=late,send,pair,2,0,2,900000000000,1.000000000,3.000000000\n"));
}

TEST_CASE("a timeline shows one rank of each stage, and its kernels add up to the breakdown's", "[traces]") {
  const ScratchFolder folder;
  const std::string file = folder.path() / "timeline.json";
  const Json result = result_of({"run", folder.write("s.json", traced_scenario), "--timeline", file},
                                {"plan.pp=4", "plan.tp=2"});
  const Json timeline = read_json(file);
  std::map<std::pair<int, int>, std::string> lanes;
  std::map<int, double> kernel_us;
  for (const Json& event : timeline["traceEvents"]) {
    if (event["name"] == "thread_name") {
      lanes[{event["pid"], event["tid"]}] = event["args"]["name"];
    } else if (event["ph"] == "X" && lanes.at({event["pid"], event["tid"]}) == "compute") {
      kernel_us[event["pid"]] += event["dur"].get<double>();
    }
  }
  REQUIRE(kernel_us.size() == 4);
  double mean_s = 0;
  for (const auto& rank : kernel_us) {
    mean_s += rank.second * 1e-6 / 4;
  }
  const Json& parts = result["step"]["breakdown_s"];
  CHECK_THAT(mean_s, near(parts["compute"].get<double>() + parts["optimizer"].get<double>(), 1e-4));
}

}  // namespace
}  // namespace lockstep::test
