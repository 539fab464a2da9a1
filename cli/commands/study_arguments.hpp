// The arguments of the commands that simulate many scenarios.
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
  /// Only --jobs and --timeout.
  void declare_pool(Arguments& arguments);

  /// Whether the command has a use for a budget.
  enum class Buys { No, Yes };
  /// The scenario or sweep file, with --set and --vary.
  analysis::Sweep sweep(Buys buys = Buys::No) const;
  PoolOptions pool() const;
};

}  // namespace lockstep::cli
