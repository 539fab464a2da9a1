// Single changes to a training scenario, simulated and ranked by what they gain.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/sweep/points.hpp"
#include "analysis/sweep/sweep.hpp"

namespace lockstep::analysis {

enum class AdviceKind { Setting, Hardware };
constexpr auto names(AdviceKind) {
  return std::array{"setting", "hardware"};
}

struct Advice {
  AdviceKind kind = AdviceKind::Setting;
  std::vector<Setting> set;
  Seconds step;
  /// The share by which more tokens are trained a second: in the step or, for checkpoints, in the whole run.
  double gain = 0;
  /// What it adds to the price of the machine, in US dollars.
  double capital = 0;
  /// Why the framework could not launch it, or empty.
  std::string caveat;
  bool is_approximate = false;
};

struct Advices {
  Seconds step;
  /// Best first. Each fits in memory. If the scenario itself does not, they include those that cost time.
  std::vector<Advice> helpful;
  /// The other changes that fit.
  std::vector<Advice> useless;
  Warnings warnings;
  /// Of `step`.
  bool is_approximate = false;
};

/// Throws InputError unless the scenario is one of training.
Advices advise(const ScenarioSource& source, const PoolOptions& pool, const Progress& progress);

Json to_json(const Advices& advices);

}  // namespace lockstep::analysis
