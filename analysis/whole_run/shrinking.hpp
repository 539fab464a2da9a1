// The smaller sizes at which a job can go on while nodes are away, and its speed at each.
#pragma once

#include "analysis/scenario/scenario.hpp"
#include "sim/replay/replay.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::analysis {

/// A size's step is simulated when a trial first needs it, so the scenario must outlive `sizes`.
void allow_shrinking(sim::Sizes& sizes, const Scenario& scenario, Seconds step_time,
                     const sim::ReplayOptions& options);

}  // namespace lockstep::analysis
