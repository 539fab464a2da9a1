// The arguments that `sweep` and `search` share.
#pragma once

#include <string>
#include <vector>

#include "analysis/sweep/sweep.hpp"
#include "cli/commands/command.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "common/process/pool.hpp"

namespace lockstep::cli {

struct StudyArguments {
  ScenarioArguments scenario;
  std::vector<std::string> axes;
  std::string out;
  int jobs = 0;
  std::string timeout = "1h";
  bool exact = false;

  void declare(Arguments& arguments);

  /// The scenario or sweep file, with --set and --vary.
  analysis::Sweep sweep() const;
  PoolOptions pool() const;
};

}  // namespace lockstep::cli
