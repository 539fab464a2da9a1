// From a scenario to the job that the long timeline follows: its saves, its hazards and its sizes.
#pragma once

#include "analysis/scenario.hpp"
#include "analysis/whole_run.hpp"
#include "sim/replay.hpp"
#include "sim/timeline/job.hpp"

namespace lockstep::analysis {

/// Simulates a save and a reload. The interval is left at 0, since the best one depends on the failures.
CheckpointCosts checkpoint_costs(const Scenario& scenario, Seconds step_time,
                                 const sim::ReplayOptions& options);

/// Sets the job's hazards, recovery and sizes from scenario.failures. A smaller size is simulated when a
/// trial first needs it, so the scenario must outlive the job.
void add_failures(sim::Job& job, const Scenario& scenario, Seconds step_time,
                  const sim::ReplayOptions& options, Warnings& warnings);

}  // namespace lockstep::analysis
