// What a search leaves in its folder: results.csv, search.json, winner.json and the leaders' results.
#pragma once

#include <string>
#include <vector>

#include "analysis/search/search.hpp"
#include "analysis/sweep/study_folder.hpp"
#include "common/input/json.hpp"

namespace lockstep::analysis {

/// The best plan, as a scenario.
constexpr const char* winner_file = "winner.json";

/// Returns what search.json holds: the leaders, and the other plans counted by reason. `candidates` are
/// sorted as `rank_plans` leaves them.
Json write_search(const StudyFolder& folder, const Sweep& sweep, const std::vector<Candidate>& candidates,
                  const SearchOptions& options);

}  // namespace lockstep::analysis
