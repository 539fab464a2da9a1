// The result of serving, for people.
#pragma once

#include <string>

#include "analysis/run.hpp"

namespace lockstep::cli {

/// The result must have inference.
std::string inference_summary(const analysis::RunResult& result);

}  // namespace lockstep::cli
