// The arguments of every command that takes a scenario.
#pragma once

#include <string>
#include <vector>

#include "analysis/scenario/source.hpp"
#include "cli/commands/command.hpp"

namespace lockstep::cli {

struct ScenarioArguments {
  enum class Presence { Required, Optional };

  std::string file;
  std::vector<std::string> settings;
  bool json = false;
  bool is_required = true;

  /// Declares the scenario's file under `name` ("scenario", or "--on"), with --set and --json.
  void declare(Arguments& arguments, const std::string& name = "scenario",
               Presence presence = Presence::Required);

  /// The file alone, or an empty scenario without one.
  analysis::ScenarioSource as_written() const;
  /// The file with the settings applied.
  analysis::ScenarioSource source() const;
};

}  // namespace lockstep::cli
