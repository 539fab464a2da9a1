// Simulates a sweep's points as a Slurm job array. Each task runs `lockstep sweep --part` on the sweep's
// folder, so the nodes must see the program, the folder and the scenario's files at the same paths.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/sweep/points.hpp"
#include "analysis/sweep/study_folder.hpp"
#include "common/units.hpp"

namespace lockstep::analysis {

struct SlurmOptions {
  /// The path of `lockstep`.
  std::string program;
  /// 0 for one per point, up to the size of array that Slurm allows by default.
  int tasks = 0;
  /// For each point.
  std::optional<Seconds> timeout;
  /// Each is one argument of sbatch.
  std::vector<std::string> sbatch_options;
  /// The command of `lockstep` that each task runs.
  std::string command = "sweep";
};

/// The script that each of `tasks` tasks runs. Every path in it is quoted.
std::string slurm_script(const std::string& folder, size_t tasks, const SlurmOptions& options);

/// Submits the job, tells `submitted` its id, and waits until it has left the queue. Ctrl-C cancels it.
/// Throws InputError if sbatch is missing or refuses the job.
void simulate_points_on_slurm(const StudyFolder& folder, const std::vector<size_t>& points,
                              const SlurmOptions& options,
                              const std::function<void(const std::string&)>& submitted,
                              const Progress& progress);

}  // namespace lockstep::analysis
