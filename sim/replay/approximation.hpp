// The approximation for replays in which little folds. There, thousands of ranks each run thousands of steps,
// and SimGrid solves a wide max-min problem again whenever any of millions of sends starts or ends. Six
// changes shrink that; docs/performance.md gives their measured error.
//
// 1. Ranks that keep in step are replayed as one: see gangs.hpp.
// 2. An all-to-all holds only the links that are likeliest to limit it. The others still count its bytes.
// 3. A flow starts at a nearby point of a coarse grid, so that one solution serves many flows. Its duration
//    is measured there and added to its true start, so the rounding changes only whom it meets.
// 4. A flow that has nearly ended leaves its links along with others, and does the rest at its last rate.
// 5. Where short transfers matter little, bandwidth is shared out only periodically: see Flows::solve_every.
// 6. Short sends that keep coming back are carried out only now and then: see sampling.hpp.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// The share of a flow's time that it may spend off its links.
constexpr double unshared_tail = 1.0 / 64;

/// Those of one rank of each class.
double steps_to_replay(const ReplaySetup& setup, const Partition& ranks);

/// NCCL's, that is. The approximation may then be off by a few percent.
bool has_all_to_all_between_domains(const Channels& channels);

/// Whether the exact replay would take much more than a second.
bool needs_approximation(const ReplaySetup& setup, const Folding& folding);

void release_unlikely_links(Channels& channels, const topology::Router& router);

/// Never before `now`.
Seconds rounded_start(Seconds start, Seconds duration, Seconds now);

}  // namespace lockstep::sim
