// The arguments of the commands that work through a grid's points, here or on Slurm: `sweep` and `design`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/sweep/points.hpp"
#include "cli/commands/study_arguments.hpp"

namespace lockstep::cli {

/// The status of a point that has no file.
constexpr const char* not_run = "not run: its task ended first";

struct PointArguments {
  StudyArguments study;
  bool slurm = false;
  std::vector<std::string> sbatch_options;
  std::string part;

  void declare(Arguments& arguments);
  /// Throws InputError.
  void check() const;

  /// Does the work of the points that lack a result, and returns how many had one. With --part it prints
  /// what it did and returns nothing, since a later run gathers the points.
  std::optional<size_t> simulate(const std::string& command, const analysis::Sweep& sweep,
                                 const analysis::StudyFolder& folder, const analysis::PointWork& work) const;
};

/// Throws RunError if any points were not run.
void require_all_run(size_t missing, const analysis::StudyFolder& folder);

}  // namespace lockstep::cli
