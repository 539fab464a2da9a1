// A profile, and its comparison with a simulated step, as text for a terminal.
#pragma once

#include <string>

#include "analysis/profiles/comparison.hpp"

namespace lockstep::cli {

std::string profile_summary(const analysis::ProfileSummary& summary);
std::string comparison_summary(const analysis::ProfileComparison& comparison);

}  // namespace lockstep::cli
