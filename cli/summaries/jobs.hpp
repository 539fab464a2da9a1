// Several jobs on one machine, for people.
#pragma once

#include <string>

#include "analysis/run.hpp"

namespace lockstep::cli {

/// The result must have jobs.
std::string jobs_summary(const analysis::RunResult& result);

}  // namespace lockstep::cli
