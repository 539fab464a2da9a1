// Gives a search's plans their lower bounds, in child processes, and remembers them for a resumed search.
#pragma once

#include "analysis/search/screening.hpp"

namespace lockstep::analysis {

/// Told what share of the plans have their bounds. Returns whether to go on.
using BoundingProgress = std::function<bool(double)>;

/// The bounds that kernels alone set. The plans belong to one point.
void bound_by_kernels(const Sweep& sweep, const std::vector<Candidate*>& open, const SearchOptions& options,
                      const BoundingProgress& progress);

/// Sharper bounds, which include the pipeline and the collectives of one replica.
void bound_roughly(const Sweep& sweep, const std::vector<Candidate*>& open, const SearchOptions& options,
                   const BoundingProgress& progress);

}  // namespace lockstep::analysis
