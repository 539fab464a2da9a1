// The program as a user's script sees it: exit status, streams and files.
#include <nlohmann/json.hpp>

#include <set>

#include "common/input/files.hpp"
#include "common/input/json.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

const std::string scenario_text = R"({
  "model": "llama3.1-8b",
  "cluster": {"gpu": "h100-sxm", "gpus": 32},
  "plan": {"tp": 2, "pp": 2},
  "training": {"global_batch": 64, "seq_len": 4096},
  "degraded": {"jitter": 0.02}
})";

TEST_CASE("a result is the same bytes on screen, on disk and when run again from itself", "[run]") {
  const ScratchFolder folder;
  const std::string scenario = folder.write("s.json", scenario_text);
  const std::string out = folder.path() / "out";
  const Outcome printed = run_lockstep({"run", scenario, "--json"});
  REQUIRE(printed.status == 0);
  REQUIRE(run_lockstep({"run", scenario, "--out", out}).status == 0);
  CHECK(read_bytes(out + "/result.json") == printed.out);
  CHECK(run_lockstep({"run", out + "/result.json", "--json"}).out == printed.out);
  CHECK_THAT(read_bytes(out + "/links.csv"), contains("node0/nic0"));
  CHECK_THAT(read_bytes(out + "/pipeline.csv"), contains("\n1,2,backward 7"));
  CHECK(run_lockstep({"run", scenario, "--json", "--set", "seed=2"}).out != printed.out);
}

TEST_CASE("a folder holds the files of one run, and keeps the user's own", "[run]") {
  const ScratchFolder folder;
  const std::string scenario = folder.write("s.json", scenario_text);
  const std::filesystem::path out = folder.path() / "out";
  folder.write("out/plots/mine.png", "");
  REQUIRE(run_lockstep({"run", scenario, "--out", out, "--set", "training.tokens=1e9"}).status == 0);
  REQUIRE(run_lockstep({"plot", out}).status == 0);
  REQUIRE(exists(out / "events.csv"));
  REQUIRE(run_lockstep({"run", scenario, "--out", out, "--set", "training=null", "--set",
                        R"(inference={"input_tokens": 8, "output_tokens": 2, "batch": 1})"})
              .status == 0);
  std::set<std::string> left;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(out)) {
    left.insert(relative(entry.path(), out));
  }
  CHECK(left == std::set<std::string>{"fabric.csv", "links.csv", "plots", "plots/mine.png", "result.json"});
}

TEST_CASE("a long run names its part and estimates the time left", "[run]") {
  // Minutes of work, which ends when grep has its line and goes away.
  const auto output =
      run_program({"sh", "-c", R"("$0" "$@" 2>&1 | grep -m1 '^progress: Replaying .* left$')",
                   built_file("lockstep"), "run", project_file("examples/llama3-405b-16k.json"), "--progress",
                   "--exact", "--set", "cluster.placement=random", "--set", "cluster.fabric.routing=ecmp",
                   "--set", "training.global_batch=8192"});
  CHECK_THAT(output.value().out, contains("%, about "));
}

TEST_CASE("no command writes into a folder of another kind of results", "[run]") {
  const ScratchFolder folder;
  const std::string scenario = folder.write("s.json", scenario_text);
  const std::string steps = folder.write("steps.csv", "gpus,step_s\n32,1\n");
  const std::vector<std::vector<std::string>> commands = {
      {"run", scenario}, {"sweep", scenario, "--vary", "plan.tp=2"}, {"validate", steps, "--on", scenario}};
  for (const auto& first : commands) {
    const auto into_its_folder = [&](std::vector<std::string> command) {
      command.insert(command.end(), {"--out", folder.path() / first.front()});
      return run_lockstep(command);
    };
    REQUIRE(into_its_folder(first).status == 0);
    for (const auto& second : commands) {
      CAPTURE(first, second);
      CHECK(into_its_folder(second).status == (first == second ? 0 : 2));
    }
  }
}

TEST_CASE("a plan that does not fit is simulated, with a warning apart from the result", "[run]") {
  const ScratchFolder folder;
  const Outcome outcome =
      run_lockstep({"run", folder.write("s.json", scenario_text), "--json", "--set", "model=llama3.1-405b"});
  CHECK(outcome.status == 0);
  CHECK(parse_json(outcome.out, "output")["memory"]["fits"] == false);
  CHECK_THAT(outcome.err, contains("does not fit"));
}

TEST_CASE("bad input gets status 2, a message and no output", "[run]") {
  const ScratchFolder folder;
  const std::string good = folder.write("s.json", scenario_text);
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"run", folder.write("broken.json", "{\n\"model\": }")}, "broken.json, line 2"},
      {{"run", good + ".absent"}, "cannot read"},
      {{"run", good, "--set", "plan.tp=3"}, "plan.tp"},
      {{"run", good, "--set", "cluster.gpu=A100"}, R"("a100-40gb" or "a100-80gb")"},
      {{"run", good, "--set", "plan.tp"}, "KEY=VALUE"},
      {{"run", good, "--out", good}, "cannot write"},
      {{"run", good, "--fast"}, "--fast"},
      {{"rnu", good}, "did you mean \"run\""},
      {{"collective", good, "--op", "all_reduce", "--bytes", "1000"}, "--bytes"},
      {{"collective", good, "--op", "all_to_all", "--bytes", "1MB", "--algorithm", "tree"}, "cannot run"},
  };
  for (const auto& [arguments, expected] : cases) {
    const Outcome outcome = run_lockstep(arguments);
    CHECK_THAT(outcome.err, contains(expected));
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty());
  }
}

TEST_CASE("a collective needs only a cluster, and reports nccl-tests' bus bandwidth", "[run]") {
  const ScratchFolder folder;
  const std::string scenario = folder.write("s.json", R"({"cluster": {"gpu": "h100-sxm", "gpus": 6}})");
  const Outcome outcome = run_lockstep({"collective", scenario, "--op", "all_reduce", "--bytes", "1GiB",
                                        "--algorithm", "ring", "--set", "software=ideal", "--json"});
  const Json result = parse_json(outcome.out, "output");
  CHECK(result["algorithm"] == "ring");
  CHECK_THAT(result["busbw_bytes_per_s"].get<double>(), near(450e9));
}

TEST_CASE("a collective is swept over sizes and algorithms, and drawn", "[run]") {
  const ScratchFolder folder;
  const std::string out = folder.path() / "out";
  const std::string scenario = folder.write("s.json", scenario_text);
  REQUIRE(run_lockstep({"sweep", scenario, "--set", "software=ideal", "--vary",
                        "collective.bytes=512KiB..2MiB:x2", "--vary", "collective.algorithm=ring,tree",
                        "--out", out})
              .status == 0);
  const Json last_ring = read_json(out + "/points/00004.json")["collective"];
  CHECK(last_ring["bytes"] == 2 << 20);
  CHECK_THAT(last_ring["busbw_bytes_per_s"].get<double>(), near(8 * 50e9));
  CHECK_THAT(run_lockstep({"plot", out}).out, contains("lines-collective-busbw"));

  const std::string one = folder.path() / "one";
  CHECK_THAT(run_lockstep({"run", out + "/points/00004.json", "--out", one}).out, contains("Bus bandwidth"));
  CHECK(run_lockstep({"plot", one}).status == 0);
}

TEST_CASE("the summary names the tier that was thinned, and links are counted as cables", "[run]") {
  const ScratchFolder folder;
  const std::string scenario = folder.write("s.json", R"({"collective": {"op": "all_to_all", "bytes": "1GB"},
      "cluster": {"gpu": "h100-sxm", "gpus": 128, "fabric": {"oversubscription": 4}}})");
  CHECK_THAT(run_lockstep({"run", scenario}).out, contains("leaf-spine tier is oversubscribed 4:1"));
  CHECK_THAT(run_lockstep({"topology", scenario, "--set", "cluster.gpus=4096"}).out,
             contains("the spine-core tier, 4:1"));
  // Four leaves have eight uplinks each, and a link is one direction of a cable.
  CHECK(parse_json(run_lockstep({"run", scenario, "--json"}).out, "output")["network"]["tiers"][2]["links"] ==
        4 * 8 * 2);
}

TEST_CASE("the headline example fits in memory", "[run]") {
  const Outcome outcome = run_lockstep({"run", project_file("examples/llama3-405b-16k.json"), "--json"});
  CHECK(parse_json(outcome.out, "output")["memory"]["fits"] == true);
}

TEST_CASE("list, help and version succeed", "[run]") {
  CHECK_THAT(run_lockstep({"list"}).out,
             contains("llama3.1-405b") && contains("h100-sxm") && contains("ideal"));
  CHECK_THAT(run_lockstep({"run", "--help"}).out, contains("--no-fold"));
  CHECK(run_lockstep({"--version"}).out.starts_with("lockstep "));
}

}  // namespace
}  // namespace lockstep::test
