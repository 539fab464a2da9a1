// Most of a rank's steps are kernels that alternate with collectives inside its own class, which wait for
// nobody and meet no other traffic. Once the job is folded their times are known, and each run of them
// becomes one step.
#pragma once

#include <map>
#include <vector>

#include "sim/replay/program.hpp"
#include "sim/replay/replay.hpp"

namespace lockstep::sim {

/// The times of the transfers that nothing can disturb, by port and exchange.
using LoneTimes = std::map<std::pair<int, int>, Seconds>;

/// A program's main stream, for the ranks that have the same lone times.
struct Abridged {
  std::vector<Program::Step> steps;
  /// Of the transfers that have become parts of steps.
  Breakdown breakdown;
  /// How often each is made, by port and exchange.
  std::map<std::pair<int, int>, double> transfers;
};

Abridged abridge(const Program& program, const LoneTimes& times);

}  // namespace lockstep::sim
