// Runs all ranks of a trace through one step.
#pragma once

#include "sim/replay/folded_network.hpp"
#include "sim/replay/replay.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// Fills in a result's time, breakdown, kernel times and spans. Throws as `replay` does.
Replay run_ranks(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network,
                 const ReplayOptions& options);

}  // namespace lockstep::sim
