// What a user should know about how a step was laid on the machine.
#pragma once

#include <string_view>

#include "analysis/step/step.hpp"

namespace lockstep::analysis {

/// How the warning about a doubtful approximation begins.
constexpr std::string_view doubted_approximation = "the approximation may be off by more than 1%";

/// What the machine had to assume, the groups that are split between scale-up domains, and the forced
/// algorithms that could not be used.
Warnings step_warnings(const Scenario& scenario, const Step& step);

}  // namespace lockstep::analysis
