#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/scenario/scenario.hpp"
#include "analysis/sweep/points.hpp"
#include "analysis/sweep/results_table.hpp"
#include "analysis/sweep/slurm.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/study_arguments.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/sweep.hpp"
#include "common/process/interruption.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using analysis::StudyFolder;
using analysis::Sweep;

struct SweepArguments {
  StudyArguments study;
  bool slurm = false;
  std::vector<std::string> sbatch_options;
  std::string part;
};

analysis::Part parse_part(const std::string& text) {
  const std::vector<std::string> words = split(text, '/');
  const double index = words.size() == 2 ? parse_number(words[0]).value_or(-1) : -1;
  const double count = words.size() == 2 ? parse_number(words[1]).value_or(-1) : -1;
  if (index < 0 || index >= count || count > limits::sweep_points ||
      std::fmod(index, 1) + std::fmod(count, 1) > 0) {
    throw InputError(fmt::format("--part: is {}; write I/N with I from 0 to N-1, as in 0/4", quote(text)));
  }
  return {static_cast<size_t>(index), static_cast<size_t>(count)};
}

void check(const SweepArguments& given, const Sweep& sweep) {
  if (sweep.axes.empty()) {
    throw InputError("nothing is varied; add an axis such as --vary plan.tp=4,8, or give a sweep file");
  }
  if (!given.slurm && !given.sbatch_options.empty()) {
    throw InputError("--sbatch has no effect without --slurm; add that");
  }
  if (given.slurm && !given.part.empty()) {
    throw InputError("--slurm divides the sweep into parts itself; leave --part out");
  }
}

void simulate(const SweepArguments& given, const Sweep& sweep, const StudyFolder& folder,
              const std::vector<size_t>& points, const PoolOptions& pool) {
  ProgressBar bar(fmt::format("Simulating {} points", with_commas(static_cast<double>(points.size()))));
  const auto progress = [&](double done) { bar.update(done); };
  progress(0);
  const auto submitted = [](const std::string& job) {
    std::fputs(fmt::format("Waiting for Slurm job {}\n", job).c_str(), stderr);
  };
  try {
    if (given.slurm) {
      const std::string program = std::filesystem::read_symlink("/proc/self/exe").string();
      simulate_points_on_slurm(folder, points, {program, pool.jobs, pool.timeout, given.sbatch_options},
                               submitted, progress);
    } else {
      simulate_points(sweep, folder, points, pool, progress);
    }
  } catch (const Interrupted& error) {
    throw Interrupted(
        fmt::format("{}; finished points are kept, and the same command goes on from there", error.what()));
  }
}

void report(const SweepArguments& given, const Sweep& sweep, const StudyFolder& folder, size_t reused) {
  const std::string not_run = "not run: its task ended first";
  const analysis::ResultsTable points = gather_points(sweep, folder, not_run);
  const size_t succeeded = points.count(analysis::status_ok);
  const std::string table = folder.path_of(StudyFolder::table_file);
  warn(sweep_warnings(sweep, points));
  if (given.study.scenario.json) {
    print_json({{"format_version", analysis::format_version},
                {"points", sweep.size()},
                {"ok", succeeded},
                {"reused", reused},
                {"results", table}});
  } else {
    print(sweep_summary(sweep, points));
    print(fmt::format(
        "\n{} of {} points have a result{}. All fields are in {}\nTo draw them: lockstep plot {}\n",
        succeeded, sweep.size(), reused > 0 ? fmt::format(" ({} from an earlier run)", reused) : "", table,
        shell_word(given.study.out)));
  }
  if (const size_t missing = points.count(not_run); missing > 0) {
    throw RunError(fmt::format("{} points were not run; see the logs in {}, then run the same command again",
                               missing, folder.path_of("slurm")));
  }
  if (succeeded == 0) {
    throw RunError("no point has a result; the first is " + points.status(0));
  }
}

void run_sweep(const SweepArguments& given) {
  const Sweep sweep = given.study.sweep();
  check(given, sweep);
  const PoolOptions pool = given.study.pool();
  const analysis::Part part = given.part.empty() ? analysis::Part{} : parse_part(given.part);
  check_some_point_is_possible(sweep);

  const StudyFolder folder(given.study.out, "sweep", sweep);
  const std::vector<size_t> pending = pending_points(sweep, folder, part);
  simulate(given, sweep, folder, pending, pool);
  if (given.part.empty()) {
    report(given, sweep, folder, sweep.size() - pending.size());
  } else if (given.study.scenario.json) {
    print_json({{"format_version", analysis::format_version}, {"simulated", pending.size()}});
  } else {
    print(fmt::format("Part {}: simulated {} points\n", given.part, pending.size()));
  }
}

}  // namespace

Action sweep_command(Arguments& arguments) {
  const auto given = std::make_shared<SweepArguments>();
  given->study.declare(arguments);
  arguments.flag("--slurm", given->slurm, "Run the points as a Slurm job array, of at most --jobs tasks");
  arguments.repeated("--sbatch", given->sbatch_options,
                     "An option for sbatch, as in --sbatch=--partition=short");
  arguments.optional("--part", given->part,
                     "I/N: simulate only every Nth point, from the Ith. A last run without it gathers them");
  arguments.example(
      "lockstep sweep examples/llama3-405b-16k.json --vary cluster.gpus=2048..16384:x2 --out scaling\n"
      "lockstep sweep examples/studies/scaling.json --out scaling");
  return [given] { run_sweep(*given); };
}

}  // namespace lockstep::cli
