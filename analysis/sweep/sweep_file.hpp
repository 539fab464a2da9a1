// Sweep files: a scenario and its axes, saved as JSON.
#pragma once

#include <string>

#include "analysis/sweep/sweep.hpp"
#include "common/input/json.hpp"

namespace lockstep::analysis {

/// Reads a sweep file, which is told by its "vary" key, or else a scenario as a sweep of one point.
Sweep read_sweep(const std::string& path);

/// A sweep file that holds the scenario itself, and means the same wherever it is saved.
Json to_json(const Sweep& sweep);

}  // namespace lockstep::analysis
