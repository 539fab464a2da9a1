// The arguments of the commands that replay a step, and the delivery of their result.
#pragma once

#include <functional>
#include <string>

#include "analysis/run.hpp"
#include "cli/commands/command.hpp"

namespace lockstep::cli {

struct ResultArguments {
  std::string out;
  std::string timeline;
  std::string timeline_ranks;
  bool no_fold = false;
  bool exact = false;
  /// Whether `out` also gets the end of each rank and each transfer.
  bool writes_ends = false;

  void declare(Arguments& arguments);

  using Simulation = std::function<analysis::RunResult(const sim::ReplayOptions&)>;

  /// Simulates, writes the files that were asked for, and prints the result. `stage_ranks` has one rank of
  /// each pipeline stage.
  void deliver(const Simulation& simulate, const std::vector<int>& stage_ranks, bool json) const;
};

}  // namespace lockstep::cli
