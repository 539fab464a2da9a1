// Runs one rank of each class through its program.
//
// A kernel's time depends on nothing that happens later, so a stream runs ahead of SimGrid's clock, adding up
// times, until it needs a transfer that has yet to end. Only transfers that can meet others become events.
#pragma once

#include "sim/replay/folded_network.hpp"
#include "sim/replay/replay.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// Fills in a result's time, breakdown, kernel times and spans. Throws as `replay` does.
Replay run_ranks(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network,
                 const ReplayOptions& options);

}  // namespace lockstep::sim
