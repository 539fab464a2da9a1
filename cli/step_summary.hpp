// A step's result as text.
#pragma once

#include <string>

#include "analysis/run.hpp"

namespace lockstep::cli {

/// What was simulated, in two lines.
std::string scenario_heading(const analysis::Scenario& scenario);

/// The headline figures and where the time went. The result must have a step.
std::string step_summary(const analysis::RunResult& result);

/// The use of each tier, and what held the step back.
std::string network_summary(const analysis::Diagnosis& diagnosis);

/// "41.0%"
std::string percent(double fraction);

}  // namespace lockstep::cli
