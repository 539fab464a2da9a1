// Runs the plotting scripts that are built into the program, so that they work wherever it is installed.
#pragma once

#include <string>
#include <vector>

#include "common/input/json.hpp"
#include "common/progress.hpp"

namespace lockstep::analysis {

/// Draws a folder of results into itself, and returns {"figures": [paths], "report": path}. It uses
/// $LOCKSTEP_PYTHON, or else the first python3 that has the plotting packages. `metrics` are result fields to
/// show instead of the usual ones.
Json draw_folder(const std::string& folder, const std::vector<std::string>& metrics,
                 const Progress& progress = {});

}  // namespace lockstep::analysis
