// Simulates the points of a sweep into its folder, and gathers them into results.csv. A point's file appears
// whole or not at all, so the files are the only state: any process on any machine may fill in any of them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/sweep/results_table.hpp"
#include "analysis/sweep/study_folder.hpp"
#include "analysis/sweep/sweep.hpp"
#include "common/process/pool.hpp"
#include "common/progress.hpp"

namespace lockstep::analysis {

/// Every `count`th point, from `index`.
struct Part {
  size_t index = 0;
  size_t count = 1;
};

using lockstep::Progress;

/// What is done at each point. Both throw InputError for a point that is not possible.
struct PointWork {
  /// Of all that its result depends on.
  std::function<std::string(size_t)> fingerprint;
  std::function<Json(size_t, const Progress&)> result;
};

/// Runs each point's scenario. It is the work where none is named. The sweep must outlive it.
PointWork run_work(const Sweep& sweep);

/// The points that have yet to be simulated. It removes the files of those that had no result, or had other
/// inputs, and with them results.csv.
std::vector<size_t> pending_points(const Sweep& sweep, const StudyFolder& folder, Part part = {});
std::vector<size_t> pending_points(const Sweep& sweep, const StudyFolder& folder, Part part,
                                   const PointWork& work, const Progress& progress = {});

/// Writes a file for each of `points`, with its result or why it has none.
void simulate_points(const Sweep& sweep, const StudyFolder& folder, const std::vector<size_t>& points,
                     const PoolOptions& options, const Progress& progress);
void simulate_points(const Sweep& sweep, const StudyFolder& folder, const std::vector<size_t>& points,
                     const PoolOptions& options, const Progress& progress, const PointWork& work);

/// Writes results.csv. A point without a file gets `missing_status`.
ResultsTable gather_points(const Sweep& sweep, const StudyFolder& folder, const std::string& missing_status,
                           const Progress& progress = {});

}  // namespace lockstep::analysis
