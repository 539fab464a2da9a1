// Cases of congestion from a packet-level simulator: flows that start together on a fat tree, and how much
// they slow each other. analysis/measured/README.md describes the table.
#pragma once

#include "analysis/validation/measurement.hpp"

namespace lockstep::analysis {

/// Throws an InputError with the line of a row that cannot be used.
std::vector<Measurement> read_contention_table(std::string_view text, const std::string& name,
                                               const Surroundings& surroundings);

/// The slowest timed flow's time over that of a flow alone. Under ECMP it is a mean over many hashes.
double predict_slowdown(const ContentionRun& run, Scenario scenario);

}  // namespace lockstep::analysis
