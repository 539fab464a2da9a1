#include "cli/commands/point_arguments.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/scenario/scenario.hpp"
#include "analysis/sweep/slurm.hpp"
#include "cli/console/output.hpp"
#include "common/process/interruption.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

analysis::Part parse_part(const std::string& text) {
  if (text.empty()) {
    return {};
  }
  const std::vector<std::string> words = split(text, '/');
  const double index = words.size() == 2 ? parse_number(words[0]).value_or(-1) : -1;
  const double count = words.size() == 2 ? parse_number(words[1]).value_or(-1) : -1;
  if (index < 0 || index >= count || count > limits::sweep_points ||
      std::fmod(index, 1) + std::fmod(count, 1) > 0) {
    throw InputError(fmt::format("--part: is {}; write I/N with I from 0 to N-1, as in 0/4", quote(text)));
  }
  return {static_cast<size_t>(index), static_cast<size_t>(count)};
}

}  // namespace

void PointArguments::declare(Arguments& arguments) {
  study.declare(arguments);
  arguments.flag("--slurm", slurm, "Run the points as a Slurm job array, of at most --jobs tasks");
  arguments.repeated("--sbatch", sbatch_options, "An option for sbatch, as in --sbatch=--partition=short");
  arguments.optional("--part", part,
                     "I/N: simulate only every Nth point, from the Ith. A last run without it gathers them");
}

void PointArguments::check() const {
  if (!slurm && !sbatch_options.empty()) {
    throw InputError("--sbatch has no effect without --slurm; add that");
  }
  if (slurm && !part.empty()) {
    throw InputError("--slurm divides the sweep into parts itself; leave --part out");
  }
  study.pool();
  parse_part(part);
}

std::optional<size_t> PointArguments::simulate(const std::string& command, const analysis::Sweep& sweep,
                                               const analysis::StudyFolder& folder,
                                               const analysis::PointWork& work) const {
  const PoolOptions pool = study.pool();
  const std::vector<size_t> points = [&] {
    ProgressBar bar("Checking earlier results");
    return pending_points(sweep, folder, parse_part(part), work, bar.progress());
  }();
  try {
    ProgressBar bar("Simulating " + counted(points.size(), "point", "points"));
    const Progress progress = bar.progress();
    progress(0);
    if (slurm) {
      const std::string program = std::filesystem::read_symlink("/proc/self/exe").string();
      const auto submitted = [&](const std::string& job) { bar.say("Waiting for Slurm job " + job); };
      simulate_points_on_slurm(folder, points, {program, pool.jobs, pool.timeout, sbatch_options, command},
                               submitted, progress);
    } else {
      simulate_points(sweep, folder, points, pool, progress, work);
    }
  } catch (const Interrupted& error) {
    throw Interrupted(
        fmt::format("{}; finished points are kept, and the same command goes on from there", error.what()));
  }
  if (part.empty()) {
    return sweep.size() - points.size();
  }
  study.scenario.json
      ? print_json({{"format_version", analysis::format_version}, {"simulated", points.size()}})
      : print(fmt::format("Part {}: simulated {}\n", part, counted(points.size(), "point", "points")));
  return std::nullopt;
}

void require_all_run(size_t missing, const analysis::StudyFolder& folder) {
  if (missing > 0) {
    throw RunError(fmt::format("{} points were not run; see the logs in {}, then run the same command again",
                               missing, folder.path_of("slurm")));
  }
}

}  // namespace lockstep::cli
