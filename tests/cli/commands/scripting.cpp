// What other programs rely on: a scenario on standard input, errors as JSON, and the list of commands.
#include <nlohmann/json.hpp>

#include <map>

#include "common/input/json.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

const std::string piped_scenario = R"({
  "model": "model.json",
  "cluster": {"gpu": "h100-sxm", "gpus": 8},
  "plan": {"tp": 2, "pp": 1, "cp": 1},
  "training": {"global_batch": 8, "seq_len": 512}
})";

/// Has the scenario as s.json, beside the model that it names.
class ScriptFolder {
 public:
  ScriptFolder() {
    folder_.write("model.json", R"({"layers": 2, "hidden": 512, "heads": 8, "vocab": 1024})");
    folder_.write("s.json", piped_scenario);
    folder_.write("steps.csv", "gpus,step_s\n8,0.01\n");
  }

  Outcome shell(const std::string& script) const {
    const std::string prelude = R"(cd "$1"; PATH="${2%/*}:$PATH"; )";
    return run_program({"sh", "-c", prelude + script, "sh", folder_.path(), built_file("lockstep")}).value();
  }

 private:
  ScratchFolder folder_;
};

TEST_CASE("every command gives the same for a scenario from a pipe as from its file", "[scripting]") {
  const ScriptFolder folder;
  REQUIRE(folder.shell("lockstep trace s.json --out trace").status == 0);
  const std::string command =
      GENERATE("run $S", "collective $S --op all_reduce --bytes 1MB", "topology $S", "trace $S --out out",
               "replay trace --on $S", "export $S --to megatron", "sweep $S --vary plan.tp=1,2 --out out",
               "search $S --out out", "advise $S", "design $S --budget 1M --vary plan.tp=1,2 --out out",
               "design s.json --budget 1M --vary plan.tp=2 --workload $S:2 --out out",
               "validate steps.csv --on $S", "calibrate steps.csv --on $S --out out");
  CAPTURE(command);
  const Outcome from_file =
      folder.shell("cp s.json workload.json; S=workload.json; lockstep " + command + " --json");
  const Outcome from_pipe = folder.shell("rm -rf out; S=-; cat s.json | lockstep " + command + " --json");
  INFO(from_file.err << from_pipe.err);
  CHECK(from_file.status == 0);
  CHECK(from_pipe.status == 0);
  CHECK(from_pipe.out == from_file.out);
}

TEST_CASE("a profile is compared with a scenario from a pipe", "[scripting]") {
  const ScriptFolder folder;
  const std::string command =
      "lockstep profile " + shell_word(project_file("examples/own-launch/profile")) + " --json --on ";
  REQUIRE(folder.shell(R"(echo '{"cluster": {"gpu": "h100-sxm", "gpus": 64}}' >cluster.json)").status == 0);
  const Outcome piped = folder.shell("cat cluster.json | " + command + "-");
  CHECK(piped.status == 0);
  CHECK(piped.out == folder.shell(command + "cluster.json").out);
}

TEST_CASE("standard input may hold a result or a sweep file", "[scripting]") {
  const ScriptFolder folder;
  const Outcome again = folder.shell("lockstep run s.json --json | lockstep run - --json");
  CHECK(again.status == 0);
  CHECK(again.out == folder.shell("lockstep run s.json --json").out);
  const Outcome sweep = folder.shell(
      R"(echo '{"scenario": "s.json", "vary": [{"seed": [1, 2, 3]}]}' | lockstep sweep - --out out --json)");
  CHECK(parse_json(sweep.out, "output")["ok"] == 3);
}

TEST_CASE("under --json a refusal is also an object, with the same message", "[scripting]") {
  const ScriptFolder folder;
  const std::map<std::string, std::string> cases = {
      {R"(printf '{\n"model": }' | lockstep run - --json)", "standard input, line 2"},
      {"lockstep run - --json </dev/null", "standard input is empty"},
      {"lockstep run - --json <.", "cannot read standard input"},
      {"yes 2>/dev/null | lockstep run - --json", "larger than the limit"},
      {"lockstep run s.json --json --set plan.tp=3", "plan.tp"},
      {"lockstep run s.json --fast --json", "--fast"},
      {"lockstep rnu s.json --json", "is not a command"},
  };
  for (const auto& [script, expected] : cases) {
    CAPTURE(script);
    const Outcome outcome = folder.shell(script);
    const Json error = parse_json(outcome.out, "output")["error"];
    CHECK(outcome.status == 2);
    CHECK(error["status"] == 2);
    CHECK(error["kind"] == "input");
    CHECK(outcome.err == "lockstep: " + error["message"].get<std::string>() + "\n");
    CHECK_THAT(outcome.err, contains(expected));
  }
  CHECK(folder.shell("lockstep run -- --json").out.empty());
}

TEST_CASE("a sweep with no result prints its counts and its error as one object", "[scripting]") {
  const Outcome outcome = ScriptFolder().shell(
      "lockstep sweep s.json --set model=llama3.1-8b --vary seed=1,2 --timeout 1us --out out --json");
  const Json printed = parse_json(outcome.out, "output");
  CHECK(outcome.status == 1);
  CHECK(printed["points"] == 2);
  CHECK(printed["ok"] == 0);
  CHECK(printed["error"]["kind"] == "run");
}

TEST_CASE("help lists each command under a task", "[scripting]") {
  std::map<std::string, std::string> task_of;
  std::string heading;
  for (const std::string& line : split(run_lockstep({"--help"}).out, '\n')) {
    if (line.ends_with(':')) {
      heading = lower_case(line);
    } else if (line.starts_with("  ")) {
      task_of[line.substr(2, line.find(' ', 2) - 2)] = heading;
    }
  }
  CHECK(task_of["run"] == "simulate one job:");
  CHECK(task_of["sweep"] == "compare and choose:");
  CHECK(task_of["plot"] == task_of["sweep"]);
  CHECK(task_of["import"] == "work with a real run:");
}

}  // namespace
}  // namespace lockstep::test
