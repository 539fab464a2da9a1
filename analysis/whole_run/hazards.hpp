// What a scenario's failures mean for its job: their rates at this size, and the recovery from each.
#pragma once

#include "analysis/scenario/scenario.hpp"
#include "sim/replay/replay.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::analysis {

/// Sets the job's hazards, recovery and sizes from scenario.failures. The scenario must outlive the job.
/// What needs the replayed step is left to `add_slow_speeds` and `replica_groups_of`.
void add_failures(sim::RunSpec& spec, const Scenario& scenario, Seconds step_time,
                  const sim::ReplayOptions& options, Warnings& warnings);

}  // namespace lockstep::analysis
