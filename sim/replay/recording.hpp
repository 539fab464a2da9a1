// Turns the times of a stream's fused steps back into spans of single operations.
#pragma once

#include <vector>

#include "sim/replay/replay.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

struct StepTimes {
  Seconds ready;
  Seconds start;
  Seconds end;
};

/// `times` has an entry for each of the stream's steps.
void add_spans(const ReplaySetup& setup, int rank, const Program::Stream& stream,
               const std::vector<StepTimes>& times, std::vector<Span>& spans);

}  // namespace lockstep::sim
