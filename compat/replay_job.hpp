// Release 0.1's name for what a replay is made of, and its test for the approximation.
#pragma once

#include "sim/replay/approximation.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

using Job = ReplaySetup;

inline bool needs_approximation(const Job& job, const Folding& folding) {
  return exact_cost(job, folding) != ExactCost::Low;
}

}  // namespace lockstep::sim
