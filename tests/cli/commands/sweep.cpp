#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/input/json.hpp"
#include "common/input/table.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using test::contains;
using Words = std::vector<std::string>;

std::string model_of(int layers) {
  return R"({"hidden": 512, "heads": 8, "vocab": 1024, "layers": )" + std::to_string(layers) + "}";
}

/// A folder with a small scenario, whose model is in a file of its own.
class Bench {
 public:
  Bench() {
    folder_.write("model.json", model_of(4));
    folder_.write("scenario.json", R"({"model": "model.json", "cluster": {"gpu": "h100-sxm", "gpus": 16},
                                       "training": {"global_batch": 16, "seq_len": 512}})");
  }

  std::string path(const std::string& name) const { return folder_.path() / name; }
  void write(const std::string& name, const std::string& text) const { folder_.write(name, text); }

  Words arguments(const std::string& out, Words options, const std::string& command = "sweep") const {
    options.insert(options.begin(), {command, path("scenario.json"), "--json", "--out", path(out)});
    return options;
  }

  Json succeed(const std::string& out, const Words& options, const std::string& command = "sweep") const {
    const test::Outcome outcome = test::run_lockstep(arguments(out, options, command));
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return Json::parse(outcome.out);
  }

  std::string refusal(const std::string& out, const Words& options,
                      const std::string& command = "sweep") const {
    const test::Outcome outcome = test::run_lockstep(arguments(out, options, command));
    CHECK(outcome.status == 2);
    return outcome.err;
  }

  Table table(const std::string& out) const {
    return {read_text(path(out + "/results.csv")), out, {"status"}};
  }

  std::map<std::string, std::string> files(const std::string& out) const {
    std::map<std::string, std::string> contents;
    for (const auto& entry : fs::recursive_directory_iterator(path(out))) {
      if (entry.is_regular_file()) {
        contents[fs::relative(entry.path(), path(out))] = read_bytes(entry.path());
      }
    }
    return contents;
  }

  /// Starts a sweep in a process group of its own, as a shell does.
  pid_t start(const std::string& out, const Words& options, rlim_t largest_file = RLIM_INFINITY) const {
    Words words = arguments(out, options);
    words.insert(words.begin(), fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lockstep");
    std::vector<char*> pointers;
    for (std::string& word : words) {
      pointers.push_back(word.data());
    }
    pointers.push_back(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      const rlimit limit{largest_file, largest_file};
      setpgid(0, 0);
      setrlimit(RLIMIT_FSIZE, &limit);
      dup2(open(path("errors").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600), STDERR_FILENO);
      execv(pointers.front(), pointers.data());
      _exit(127);
    }
    REQUIRE(child > 0);
    return child;
  }

 private:
  test::ScratchFolder folder_;
};

int exit_status(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_CASE("One impossible point among 100 gives 99 results and one explained row", "[sweep]") {
  const Bench bench;
  CHECK(bench.succeed("out", {"--vary", "training.global_batch=16..800:16,17,816..1584:16"})["ok"] == 99);
  const Table table = bench.table("out");
  REQUIRE(table.rows().size() == 100);
  const Table::Row& impossible = table.rows()[50];
  CHECK(table.text(impossible, "training.global_batch") == "17");
  CHECK_THAT(table.text(impossible, "status"), contains("impossible: training.global_batch: 17"));
  CHECK_FALSE(table.number(impossible, "step.time_s"));

  const test::Outcome alone = test::run_lockstep(
      {"run", bench.path("scenario.json"), "--set", "training.global_batch=1584", "--json"});
  CHECK(table.number(table.rows().back(), "step.time_s") ==
        Json::parse(alone.out)["step"]["time_s"].get<double>());
}

TEST_CASE("A command says when it has approximated, and --exact stops that", "[sweep][approximation]") {
  const Bench bench;
  bench.write("scenario.json", R"({"model": {"hidden": 512, "heads": 8, "vocab": 1024, "layers": 64},
      "cluster": {"gpu": "h100-sxm", "gpus": 256}, "training": {"global_batch": 1024, "seq_len": 512},
      "plan": {"tp": 8, "cp": 1, "pp": 1, "micro_batch": 1, "zero": 0, "recompute": "none"},
      "degraded": {"jitter": 0.02}})");
  for (const Words& command : {Words{"run"}, Words{"advise"}, Words{"search", "--out", bench.path("out")}}) {
    const auto names_it = [&](Words words) {
      words.insert(words.begin(), bench.path("scenario.json"));
      words.insert(words.begin(), command.begin(), command.end());
      fs::remove_all(bench.path("out"));
      const test::Outcome outcome = test::run_lockstep(words);
      REQUIRE(outcome.status == 0);
      return outcome.out.find("sparse-contention") != std::string::npos;
    };
    INFO(command.front());
    CHECK(names_it({}));
    CHECK(names_it({"--json"}));
    CHECK_FALSE(names_it({"--exact"}));
  }
}

TEST_CASE("A sweep gives the same bytes for any jobs, in parts, and after being stopped", "[sweep]") {
  const Bench bench;
  const auto options = [](Words more) {
    more.insert(more.end(),
                {"--vary", "seed=1..8", "--vary", "plan.tp=1..4", "--set", "degraded.jitter=0.05"});
    return more;
  };
  bench.succeed("one", options({"--jobs", "1"}));
  const auto expected = bench.files("one");
  REQUIRE(expected.size() == 34);

  bench.succeed("five", options({"--jobs", "5"}));
  CHECK((bench.files("five") == expected));

  bench.succeed("parts", options({"--part", "1/2"}));
  bench.succeed("parts", options({"--part", "0/2"}));
  CHECK(bench.succeed("parts", options({}))["reused"] == 24);
  CHECK((bench.files("parts") == expected));

  for (const int signal : {SIGKILL, SIGINT}) {
    const std::string out = "signal " + std::to_string(signal);
    const pid_t sweep = bench.start(out, options({"--jobs", "1"}));
    while (!fs::exists(bench.path(out + "/points/00001.json")) && waitpid(sweep, nullptr, WNOHANG) == 0) {
      usleep(500);
    }
    kill(signal == SIGINT ? -sweep : sweep, signal);
    const int status = exit_status(sweep);
    // On a busy machine the sweep can end before the signal is sent.
    if (signal == SIGINT && status == 1) {
      CHECK_THAT(read_text(bench.path("errors")), contains("the same command goes on"));
      CHECK_FALSE(fs::exists(bench.path(out + "/results.csv")));
    }
    CHECK(bench.succeed(out, options({}))["reused"] >= 2);
    CHECK((bench.files(out) == expected));
  }
}

TEST_CASE("Results of other inputs are not reused", "[sweep]") {
  const Bench bench;
  const Words options = {"--vary", "plan.tp=1,2"};
  bench.succeed("out", options);
  bench.write("out/points/00000.json", "{\"cut\": ");
  CHECK(bench.succeed("out", options)["reused"] == 1);

  bench.write("model.json", model_of(8));
  CHECK(bench.succeed("out", options)["reused"] == 0);
  bench.succeed("fresh", options);
  CHECK((bench.files("out") == bench.files("fresh")));

  const Words on_own_fabric = {"--vary", "plan.tp=1,2", "--set",
                               R"(cluster.fabric={"kind":"file","file":"topology.conf"})"};
  bench.write("topology.conf", "SwitchName=a Nodes=n[0-1]\n");
  bench.succeed("own", on_own_fabric);
  CHECK(bench.succeed("own", on_own_fabric)["reused"] == 2);
  bench.write("topology.conf", "SwitchName=a Nodes=n[0-2]\n");
  CHECK(bench.succeed("own", on_own_fabric)["reused"] == 0);
}

TEST_CASE("Another study's folder is left as it is", "[sweep]") {
  const Bench bench;
  bench.succeed("out", {"--vary", "plan.tp=1,2"});
  const auto before = bench.files("out");
  CHECK_THAT(bench.refusal("out", {"--vary", "plan.tp=1,4"}), contains("other keys or values"));
  CHECK_THAT(bench.refusal("out", {"--vary", "plan.tp=1,2", "--set", "seed=2"}), contains("other settings"));
  CHECK_THAT(bench.refusal("out", {"--vary", "plan.tp=1,2"}, "search"), contains("another command"));
  CHECK((bench.files("out") == before));

  bench.write("mine/results.csv", "precious");
  CHECK_THAT(bench.refusal("mine", {"--vary", "plan.tp=1,2"}), contains("results.csv"));
  CHECK(bench.files("mine").size() == 1);
}

TEST_CASE("A mistake that spoils every point is refused before anything is written", "[sweep]") {
  const Bench bench;
  CHECK_THAT(bench.refusal("out", {"--vary", "plan.tpp=1..100000"}), contains("did you mean \"tp\""));
  CHECK_THAT(bench.refusal("out", {}), contains("--vary"));
  CHECK_THAT(bench.refusal("out", {"--vary", "seed=1", "--timeout", "5"}), contains("--timeout"));
  CHECK_THAT(bench.refusal("out", {"--vary", "seed=1", "--part", "2/2"}), contains("--part"));
  CHECK_THAT(bench.refusal("out", {"--vary", "seed=1", "--sbatch=--hold"}), contains("--slurm"));
  CHECK_FALSE(fs::exists(bench.path("out")));
}

/// Sweeps two points with `variable` set, on a Slurm of shell scripts whose `squeue` the caller writes.
test::Outcome sweep_on_mock_slurm(const Bench& bench, const std::string& variable,
                                  const std::string& squeue) {
  const std::map<std::string, std::string> scripts = {
      {"sbatch", "echo 77"},
      {"squeue", squeue},
      {"scancel", R"([ -n "$SCANCEL_PARTITION" ] || echo "$1" > cancelled)"}};
  for (const auto& [name, script] : scripts) {
    bench.write("bin/" + name, "#!/bin/sh\ncd " + shell_word(bench.path("")) + "\n" + script + "\n");
    fs::permissions(bench.path("bin/" + name), fs::perms::owner_all);
  }
  Words command = bench.arguments("out", {"--vary", "plan.tp=1,2", "--slurm"});
  command.insert(command.begin(), {"env", "PATH=" + bench.path("bin") + ":/usr/bin:/bin", variable,
                                   test::built_file("lockstep")});
  return run_program(command).value();
}

TEST_CASE("The user's filters for squeue do not hide a waiting job", "[sweep][slurm]") {
  const Bench bench;
  // The job waits when it is first asked about, and has run by the second time.
  const test::Outcome outcome = sweep_on_mock_slurm(bench, "SQUEUE_PARTITION=other", R"(
    if [ -e asked ]; then
      for task in 0 1; do SLURM_ARRAY_TASK_ID=$task sh out/slurm/job.sh >&2; done
    elif [ -z "$SQUEUE_PARTITION" ]; then
      touch asked; echo "job 77_[0-1]"
    fi)");
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK(Json::parse(outcome.out)["ok"] == 2);
}

TEST_CASE("The user's filters for scancel do not spare an interrupted job", "[sweep][slurm]") {
  const Bench bench;
  const test::Outcome outcome =
      sweep_on_mock_slurm(bench, "SCANCEL_PARTITION=other", "kill -TERM $PPID; echo job 77");
  CHECK_THAT(outcome.err, contains("job 77 was cancelled"));
  CHECK(read_text(bench.path("cancelled")) == "77\n");
}

TEST_CASE("The terminal's table names cases briefly, and tells each reason and warning once", "[sweep]") {
  const Bench bench;
  bench.write("cases.json", R"({"scenario": "scenario.json", "metrics": ["step.breakdown_s.dp", "step.mfuu"],
    "set": {"deadline": "1d"},
    "vary": [{"description": ["thin\u001b[2J", "full"],
              "cluster.fabric": [{"kind": "fat-tree"}, {"kind": "rail-optimized"}]},
             "plan.tp=1,3"]})");
  const test::Outcome outcome =
      test::run_lockstep({"sweep", bench.path("cases.json"), "--out", bench.path("it's; here")});
  CHECK_THAT(outcome.out, contains("step.breakdown_s.dp") && contains("impossible [1]") && !contains("[2]"));
  CHECK_THAT(outcome.out, contains("full") && !contains("rail-optimized") && !contains("\x1b"));
  CHECK_THAT(outcome.out, contains(R"(it'\''s; here')"));
  CHECK_THAT(outcome.err, contains("no effect without training.tokens") && contains("mean \"step.mfu\""));
}

TEST_CASE("A point that timed out is a row, and is tried again", "[sweep]") {
  const Bench bench;
  CHECK(test::run_lockstep(bench.arguments("out", {"--vary", "seed=1", "--timeout", "1us"})).status == 1);
  const Table table = bench.table("out");
  CHECK_THAT(table.text(table.rows().at(0), "status"), contains("timed out"));
  CHECK(bench.succeed("out", {"--vary", "seed=1"})["ok"] == 1);
}

TEST_CASE("A full disk stops a sweep with no half-written file", "[sweep]") {
  const Bench bench;
  CHECK(exit_status(bench.start("out", {"--vary", "seed=1..4"}, 1500)) == 1);
  CHECK_THAT(read_text(bench.path("errors")), contains("cannot write"));
  CHECK(bench.files("out").size() == 1);
}

TEST_CASE("A search gives the same bytes for any jobs, and a winner that runs", "[search]") {
  const Bench bench;
  const Words fixed = {"--set", "plan.zero=1", "--set", "plan.recompute=none", "--top", "2", "--jobs"};
  const auto with_jobs = [&](const char* jobs) {
    Words options = fixed;
    options.emplace_back(jobs);
    return options;
  };
  const Json summary = bench.succeed("one", with_jobs("1"), "search");
  bench.succeed("six", with_jobs("6"), "search");
  CHECK((bench.files("one") == bench.files("six")));

  const test::Outcome winner = test::run_lockstep({"run", bench.path("one/winner.json"), "--json"});
  CHECK(Json::parse(winner.out)["step"]["time_s"] == summary["leaders"][0]["step_time_s"]);
  const Table table = bench.table("one");
  CHECK(table.number(table.rows().front(), "step.time_s") ==
        summary["leaders"][0]["step_time_s"].get<double>());

  int explained = summary["simulated"];
  for (const Json& group : summary["rejected"]) {
    explained += group["plans"].get<int>();
  }
  CHECK(explained == std::ssize(table.rows()));
}

TEST_CASE("A search's winner can be launched", "[search]") {
  const Bench bench;
  bench.succeed("out", {"--set", "plan.micro_batch=1", "--set", "plan.pp=2"}, "search");
  CHECK(test::run_lockstep({"export", bench.path("out/winner.json"), "--to", "megatron"}).status == 0);
  const Json unlaunchable =
      bench.succeed("other", {"--set", "plan.pp=2", "--set", "plan.schedule=zero-bubble"}, "search");
  CHECK(unlaunchable["leaders"][0]["values"]["plan.schedule"] == "zero-bubble");
}

TEST_CASE("A search that ran out of time goes on to the same end", "[search]") {
  const Bench bench;
  const Json early = bench.succeed("cut", {"--set", "plan.zero=1", "--time-limit", "1ms"}, "search");
  CHECK((early["complete"] == false && !early["leaders"].empty()));
  bench.succeed("cut", {"--set", "plan.zero=1"}, "search");
  bench.succeed("whole", {"--set", "plan.zero=1"}, "search");
  CHECK((bench.files("cut") == bench.files("whole")));
}

TEST_CASE("A sweep is extended without repeating its points", "[sweep]") {
  const Bench bench;
  const Words larger = {"--vary", "plan.tp=1,2,4", "--vary", "plan.pp=1,2,4"};
  bench.succeed("grown", {"--vary", "plan.tp=2,4", "--vary", "plan.pp=1,2"});
  CHECK(bench.succeed("grown", larger)["reused"] == 4);
  bench.succeed("whole", larger);
  CHECK((bench.files("grown") == bench.files("whole")));
}

TEST_CASE("Designs stay within the budget, mix their workloads by weight, and resume", "[design]") {
  const Bench bench;
  bench.write("long.json", R"({"model": "model.json", "training": {"global_batch": 64, "seq_len": 2048}})");
  const Words options = {"--budget",   "1.2M",
                         "--vary",     "cluster.gpu=a100-80gb,h100-sxm",
                         "--workload", bench.path("long.json") + ":3",
                         "--set",      "failures=llama3",
                         "--set",      "trials=2"};
  const Json designs = bench.succeed("out", options, "design")["designs"];
  for (const Json& design : designs) {
    CHECK(design["capital"]["total_usd"] <= 1.2e6);
    const auto rate = [&](const char* name) {
      return design["workloads"][name]["tokens_per_s"].get<double>();
    };
    CHECK_THAT(design["score"]["tokens_per_s"].get<double>(),
               test::near(4 / (1 / rate("main") + 3 / rate("long"))));
    CHECK(std::abs(design["workloads"]["long"]["global_batch"].get<double>() - 64) <= 6.4);
  }
  CHECK(designs[0]["score"]["tokens_per_s"] >= designs[1]["score"]["tokens_per_s"]);
  const Json winner = Json::parse(test::run_lockstep({"run", bench.path("out/winner.json"), "--json"}).out);
  CHECK(winner["capital"] == designs[0]["capital"]);
  CHECK(winner["step"]["time_s"] == designs[0]["workloads"]["main"]["step_s"]);

  CHECK_THAT(bench.refusal("none", {"--budget", "600"}, "design"), contains("more than the budget"));

  // This is what a task on Slurm runs.
  const test::Outcome part = test::run_lockstep(
      {"design", bench.path("out/study.json"), "--out", bench.path("out"), "--part", "0/1"});
  CHECK_THAT(part.out + part.err, contains("simulated 0 points"));
}

TEST_CASE("A search in which nothing fits says so", "[search]") {
  const Bench bench;
  const test::Outcome outcome =
      test::run_lockstep(bench.arguments("out", {"--set", "model=llama3.1-405b"}, "search"));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, contains("does not fit"));
}

}  // namespace
}  // namespace lockstep
