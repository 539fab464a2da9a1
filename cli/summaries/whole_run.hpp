// A whole training run, for people.
#pragma once

#include <string>

#include "analysis/run.hpp"

namespace lockstep::cli {

/// The result must have a whole run.
std::string whole_run_summary(const analysis::RunResult& result);

}  // namespace lockstep::cli
