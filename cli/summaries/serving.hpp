// A served load as text.
#pragma once

#include <string>

#include "analysis/run.hpp"

namespace lockstep::cli {

/// The result must have `serving`.
std::string serving_summary(const analysis::RunResult& result);

/// The leaders of a search for a layout, and why the others failed. `summary` is what search.json holds.
std::string layouts_summary(const Json& summary);

}  // namespace lockstep::cli
