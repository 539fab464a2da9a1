// A sweep: a scenario, and the grid of values that its keys take.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/scenario/source.hpp"
#include "analysis/sweep/axis.hpp"
#include "analysis/sweep/purchase.hpp"
#include "common/input/json.hpp"

namespace lockstep::analysis {

struct Setting {
  std::string key;
  /// JSON text.
  std::string value;
};

/// An object from each key to its value.
Json to_json(const std::vector<Setting>& settings);

/// Points are numbered from 0, with the last axis changing fastest.
struct Sweep {
  ScenarioSource base;
  /// The same at every point.
  std::vector<Setting> settings;
  std::vector<Axis> axes;
  std::string description;
  /// The result fields that plots of it show; if none, they choose.
  std::vector<std::string> metrics;
  Purchase purchase;

  size_t size() const;
  /// In the order of the axes.
  std::vector<std::string> varied_keys() const;
  std::vector<Setting> values_at(size_t point) const;
  ScenarioSource source_at(size_t point) const;
};

/// Adds a command line's "KEY=VALUE" settings and its axes. They replace what the sweep had for the same
/// keys. Throws InputError if a key is given twice or there are too many points.
void amend(Sweep& sweep, const std::vector<std::string>& assignments, const std::vector<std::string>& axes);

/// Throws the InputError of a mistake that would spoil every point, such as a misspelt key.
void check_some_point_is_possible(const Sweep& sweep);

}  // namespace lockstep::analysis
