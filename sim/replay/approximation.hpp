// The approximation for replays in which little folds. There, thousands of ranks each run thousands of steps,
// and make millions of sends. Two simplifications shrink that. Each is made only where a rehearsal shows that
// the step hardly depends on what it blurs; docs/performance.md gives their measured error.
//
// 1. Ranks that keep in step are replayed as one: see gangs.hpp.
// 2. Short sends that keep coming back are carried out only now and then: see sampling.hpp.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/reduction.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// Whether the exact replay would take about a second or more.
bool needs_approximation(const ReplaySetup& setup, const Folding& folding);

/// Makes those of the simplifications that are safe, which may be none.
Reduction simplify(const ReplaySetup& setup, Folding exact, std::span<const JobTraffic> jobs,
                   const Progress& progress = {});

}  // namespace lockstep::sim
