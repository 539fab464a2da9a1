// A user's file of measurements, of whichever kind.
#pragma once

#include <string>
#include <vector>

#include "analysis/validation/measurement.hpp"

namespace lockstep::analysis {

/// Reads a table or an nccl-tests log, told apart by their contents. Throws InputError with the line.
std::vector<Measurement> read_measured_file(const std::string& path, const Surroundings& surroundings,
                                            Warnings& warnings);

}  // namespace lockstep::analysis
