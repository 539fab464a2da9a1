// How fast a job runs while one of its components is slow, from replays of the degraded machine.
#pragma once

#include "analysis/step/step.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::analysis {

/// Sets the speeds of the slow hazards and of a log's slow faults. `spec` has its hazards from `scenario`,
/// and `step` is the scenario's step.
void add_slow_speeds(sim::RunSpec& spec, const Scenario& scenario, const Step& step,
                     const sim::ReplayOptions& options);

}  // namespace lockstep::analysis
