// Which keys of a scenario its author chose, as opposed to those that a preset or a default supplied.
//
// A saved result spells out every key, and must give the same warnings when it is run again. So this looks
// only at the resolved scenario: a key is chosen if its value differs from what it would otherwise be.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

class ChosenKeys {
 public:
  /// `expanded` is what the scenario was read from, with its presets expanded. It only saves work.
  ChosenKeys(const Scenario& scenario, ScenarioSource expanded);

  /// The chosen keys at or inside the dotted key `pattern`, in which "*" stands for any key or list item.
  std::vector<std::string> under(const std::string& pattern) const;

 private:
  bool is_chosen(const std::string& key) const;

  ScenarioSource expanded_;
  std::shared_ptr<const Json> resolved_;
  /// The defaults, and over them the presets that the scenario's sections name.
  std::shared_ptr<const Json> usual_;
};

}  // namespace lockstep::analysis
