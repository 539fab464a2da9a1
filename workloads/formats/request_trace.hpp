// Recorded requests: Azure's CSV, Mooncake's JSON Lines, or a plain CSV of times and lengths.
#pragma once

#include <string>
#include <string_view>

#include "workloads/serving/stream.hpp"

namespace lockstep::workloads {

/// Sorts the requests by time, and puts the first at 0. Throws InputError with `source` and the line.
RequestStream read_request_trace(std::string_view text, const std::string& source);

}  // namespace lockstep::workloads
