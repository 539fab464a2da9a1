// A profile as a trace. Kernels keep their times and their order, and so do the host's pauses between them.
// Collectives lose their measured times, so that the replay can simulate them.
#pragma once

#include "workloads/formats/profiler/profile.hpp"

namespace lockstep::workloads::profiler {

struct Replayable {
  Trace trace;
  /// From the first activity of any rank to the last, which a replay on the same cluster should match.
  Seconds measured;
  Warnings warnings;
};

Replayable replayable(const Profile& profile);

}  // namespace lockstep::workloads::profiler
