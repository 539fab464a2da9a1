// Finds the cheapest way to serve a load within its latency targets. For each shape of replica it looks for
// the fewest replicas that sustain the load, by doubling their number and then halving the interval.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/search/search.hpp"
#include "analysis/sweep/study_folder.hpp"

namespace lockstep::analysis {

struct Layout {
  /// The point of the sweep that it belongs to.
  size_t point = 0;
  /// The keys that were chosen.
  std::vector<Setting> settings;
  /// As results.csv has it.
  std::string status;
  /// These three are for one that meets the targets. The result is JSON text.
  int gpus = 0;
  std::optional<double> usd_per_hour;
  std::string result;
};

/// Whether a search of this sweep is for a layout, and not for a training plan.
bool serves_a_load(const Sweep& sweep);

/// Throws the InputError of a mistake that would spoil every layout, such as a load without a rate or a bad
/// trace.
void check_layout_search(const Sweep& sweep);

/// Those that meet the targets come first: the cheapest, and of equals the one that sustains the highest
/// rate. Without prices, GPUs are counted. The sweep must have passed that check.
std::vector<Layout> rank_layouts(const Sweep& sweep, const SearchOptions& options, const Progress& progress);

/// Writes the same files as a search for a plan, and returns what search.json holds.
Json write_layouts(const StudyFolder& folder, const Sweep& sweep, const std::vector<Layout>& layouts,
                   size_t top);

}  // namespace lockstep::analysis
