// What a user should know about how a step was laid on the machine.
#pragma once

#include "analysis/step/step.hpp"

namespace lockstep::analysis {

/// What the machine had to assume, the groups that are split between scale-up domains, and the forced
/// algorithms that could not be used.
Warnings step_warnings(const Scenario& scenario, const Step& step);

/// One of those, for a step that has been replayed again.
void warn_if_rough(const Step& step, Warnings& warnings);

}  // namespace lockstep::analysis
