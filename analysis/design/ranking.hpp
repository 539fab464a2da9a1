// Sets the finished designs side by side: results.csv, design.json and winner.json.
#pragma once

#include <string>

#include "analysis/sweep/study_folder.hpp"
#include "analysis/sweep/sweep.hpp"

namespace lockstep::analysis {

/// Returns what design.json holds. A design without a file gets `missing_status`.
Json write_designs(const Sweep& sweep, const StudyFolder& folder, const std::string& missing_status);

}  // namespace lockstep::analysis
