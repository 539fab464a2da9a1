// Turns the files of a real run into a scenario.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"
#include "common/units.hpp"

namespace lockstep::analysis {

struct ImportedRun {
  ScenarioSource source;
  Scenario scenario;
  /// The settings that change speed or memory and that the scenario cannot say, each with its place.
  std::vector<std::string> not_modelled;
  Warnings warnings;
  /// From a log: the times of its iterations, without the first.
  std::vector<Seconds> steps;
  /// The keys in which the settings contradict the files.
  std::vector<std::string> overridden;

  /// Nothing without a log.
  std::optional<Seconds> median_step() const;
};

/// `paths` are scripts, logs and settings of one run, and perhaps its Hugging Face config. `settings` are
/// KEY=VALUE, and override them. `base` supplies the hardware and the profile. Throws InputError, which
/// lists the facts that are missing.
ImportedRun import_run(const std::vector<std::string>& paths, const std::vector<std::string>& settings,
                       const ScenarioSource& base);
ImportedRun import_run(const std::vector<std::string>& paths, const std::vector<std::string>& settings);

/// It opens as a scenario too.
Json to_json(const ImportedRun& run);

}  // namespace lockstep::analysis
