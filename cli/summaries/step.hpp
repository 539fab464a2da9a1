// A step's result as text.
#pragma once

#include <string>
#include <vector>

#include "analysis/run.hpp"

namespace lockstep::cli {

/// A name from the user may be long, or hold control characters. Only then does it get quotes.
std::string printable(const std::string& name);

/// What was simulated, in two lines.
std::string scenario_heading(const analysis::Scenario& scenario);

constexpr const char* approximation_note =
    "To save time, some of this was approximated (sparse-contention). --exact turns that off.\n";
/// That note if any of `figures` names an approximation, or else nothing.
std::string note_if_approximated(const Json& figures);

/// The headline figures and where the time went. The result must have a step.
std::string step_summary(const analysis::RunResult& result);

std::string collective_summary(const analysis::Scenario& scenario, const analysis::CollectiveResult& result);

/// The use of each tier, and what held the step back.
std::string capital_summary(const sim::Machine& machine);
std::string network_summary(const analysis::Diagnosis& diagnosis);

using Rows = std::vector<std::vector<std::string>>;

/// What people call a part of a breakdown, such as "pipeline bubble".
std::string label_of_part(const std::string& name);

/// Adds a label, a time, its share and a bar, unless the share would show as 0.
void add_share_row(Rows& rows, const std::string& label, Seconds part, Seconds whole);

/// "41.0%"
std::string percent(double fraction);

}  // namespace lockstep::cli
