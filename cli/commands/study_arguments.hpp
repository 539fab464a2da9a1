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
  /// Only --jobs, --timeout and --exact.
  void declare_simulations(Arguments& arguments);

  /// Whether the command has a use for a budget.
  enum class Buys { No, Yes };
  /// The scenario or sweep file, with --set and --vary.
  analysis::Sweep sweep(Buys buys = Buys::No) const;
  /// The same for a command that takes one scenario.
  analysis::ScenarioSource source() const;
  PoolOptions pool() const;

 private:
  ScenarioArguments with_exact() const;
};

}  // namespace lockstep::cli
