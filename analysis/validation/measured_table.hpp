// Tables of measured training steps, collectives or inference runs. docs/validation.md lists the columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/validation/measurement.hpp"

namespace lockstep::analysis {

/// The kind of table follows from its measured column: step_s or outcome, time_us, metric with value,
/// slowdown_mean, or time_s. A row gives a measurement for each such cell. Throws an InputError with the line
/// of each row that cannot be used.
std::vector<Measurement> read_measured_table(std::string_view text, const std::string& name,
                                             const Surroundings& surroundings, Warnings& warnings);

/// The names of the tables that are built into the program, such as "training" and "collectives".
const std::vector<std::string>& published_tables();

std::vector<Measurement> read_published_table(std::string_view table, const Surroundings& surroundings);

/// `name` is that of a file in analysis/measured/.
std::vector<Measurement> read_built_in_table(const std::string& name, const Surroundings& surroundings);

}  // namespace lockstep::analysis
