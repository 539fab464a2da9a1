// What a search leaves in its folder: results.csv, search.json, winner.json and the leaders' results.
#pragma once

#include <string>
#include <vector>

#include "analysis/search/search.hpp"
#include "analysis/sweep/results_table.hpp"
#include "analysis/sweep/study_folder.hpp"
#include "common/input/json.hpp"

namespace lockstep::analysis {

/// The best plan, as a scenario.
constexpr const char* winner_file = "winner.json";

/// Takes a search's rows, best first. It begins by removing an earlier search's files, so that a failure
/// leaves no mixture of the two.
class SearchFiles {
 public:
  explicit SearchFiles(const StudyFolder& folder);

  /// A leader's result gets a file of its own, whose name is returned.
  std::string add(const std::vector<Setting>& settings, const std::string& status, const Json& fields,
                  bool leads);
  void finish(const Json& summary) const;

 private:
  const StudyFolder& folder_;
  ResultsTable table_;
  size_t leaders_ = 0;
};

/// The keys that are varied at a point, and then the `searched` ones.
std::vector<Setting> with_varied(const Sweep& sweep, size_t point, const std::vector<Setting>& searched);

/// Returns what search.json holds: the leaders, and the other plans counted by reason. `candidates` are
/// sorted as `rank_plans` leaves them.
Json write_search(const StudyFolder& folder, const Sweep& sweep, const std::vector<Candidate>& candidates,
                  const SearchOptions& options, const Progress& progress = {});

}  // namespace lockstep::analysis
