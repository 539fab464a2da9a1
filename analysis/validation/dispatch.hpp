// Measured dispatches and combines of tokens. docs/validation.md lists the table's columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/validation/measurement.hpp"

namespace lockstep::analysis {

std::vector<Measurement> read_dispatch_table(std::string_view text, const std::string& name,
                                             const Surroundings& surroundings);

/// What was timed, on each of `ranks`.
workloads::Trace dispatch_trace(const DispatchRun& run, int ranks);

/// In seconds, without the costs that a framework adds.
double predict_dispatch(const DispatchRun& run, const Scenario& scenario);

}  // namespace lockstep::analysis
