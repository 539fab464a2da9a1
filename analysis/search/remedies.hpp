// The cheapest changes of plan under which a training job would fit in memory.
#pragma once

#include <vector>

#include "analysis/step/memory_fit.hpp"
#include "common/progress.hpp"

namespace lockstep::analysis {

/// Of each way to save memory, the least that is enough; or, if none is enough alone, several together. At
/// most three, the cheapest first. Each is replayed on a healthy machine, with even routing.
std::vector<Remedy> memory_remedies(const Scenario& scenario, const Progress& progress = {});

}  // namespace lockstep::analysis
