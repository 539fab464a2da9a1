// A sweep's results as the terminal shows them: the varied keys and a few headline fields.
#pragma once

#include <string>

#include "analysis/sweep/results_table.hpp"
#include "analysis/sweep/sweep.hpp"

namespace lockstep::cli {

std::string sweep_summary(const analysis::Sweep& sweep, const analysis::ResultsTable& results);

/// What holds for the whole sweep: the warnings that all results share, and metrics that none has.
Warnings sweep_warnings(const analysis::Sweep& sweep, const analysis::ResultsTable& results);

}  // namespace lockstep::cli
