// The arguments that `sweep` and `search` share.
#pragma once

#include <string>
#include <vector>

#include "analysis/process_pool.hpp"
#include "analysis/sweep/sweep.hpp"
#include "cli/command.hpp"
#include "cli/scenario_arguments.hpp"

namespace lockstep::cli {

struct StudyArguments {
  ScenarioArguments scenario;
  std::vector<std::string> axes;
  std::string out;
  int jobs = 0;
  std::string timeout = "1h";

  void declare(Arguments& arguments);

  /// The scenario or sweep file, with --set and --vary.
  analysis::Sweep sweep() const;
  analysis::PoolOptions pool() const;
};

}  // namespace lockstep::cli
