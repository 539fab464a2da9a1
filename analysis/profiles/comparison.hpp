// A profiled step beside a simulated one.
#pragma once

#include "analysis/profiles/summary.hpp"
#include "analysis/scenario/scenario.hpp"
#include "sim/replay/replay.hpp"

namespace lockstep::analysis {

struct ProfileComparison {
  StepParts measured;
  StepParts simulated;
  /// The scenario has no training job, so the profile's own kernels were replayed on its cluster.
  bool is_replay = false;
  Warnings warnings;

  StepPart largest_difference() const;
};

ProfileComparison compare(const workloads::profiler::Profile& profile, const ProfileSummary& summary,
                          const Scenario& scenario, const sim::ReplayOptions& options = {});

Json to_json(const ProfileComparison& comparison);

}  // namespace lockstep::analysis
