// Messages for traces that cannot be replayed to their end.
#pragma once

#include <vector>

#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// A rank at a step of communication.
struct Arrival {
  int rank = 0;
  const Program::Step* step = nullptr;
};

/// Two ranks met on a channel with different operations.
[[noreturn]] void refuse_mismatch(const ReplaySetup& setup, Arrival first, Arrival second);

/// Nothing can move, and these wait for their peers. Each stands for its class.
[[noreturn]] void report_deadlock(const ReplaySetup& setup, const Folding& folding,
                                  const std::vector<Arrival>& waiting);

}  // namespace lockstep::sim
