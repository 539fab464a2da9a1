// The output of nccl-tests, as JSON or in its old and new layouts, with launchers' tags and NCCL's log lines
// among it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/validation/measurement.hpp"

namespace lockstep::analysis {

/// Whether the text is nccl-tests' output rather than a table.
bool is_nccl_log(std::string_view text);

/// The out-of-place time at each size of each test, on the ranks and hosts that the log lists. Tests that
/// are not simulated, such as sendrecv, are passed over with a warning. Throws InputError with the line.
std::vector<Measurement> read_nccl_log(std::string_view text, const std::string& name,
                                       const Surroundings& surroundings, Warnings& warnings);

}  // namespace lockstep::analysis
