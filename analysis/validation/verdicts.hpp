// Whether the simulator's verdicts are right, whatever its errors in time: what fits, and which plan is best.
#pragma once

#include <vector>

#include "analysis/validation/validation.hpp"

namespace lockstep::analysis {

// These take measured steps.
Share fitting_runs(const std::vector<Comparison>& runs);
Share ordered_pairs(const std::vector<Comparison>& runs);
Ranking ranking_of(const std::vector<Comparison>& runs);

/// Judges the measurements of Metric::Outcome.
Outcomes outcomes_of(const std::vector<Measurement>& measurements);

}  // namespace lockstep::analysis
