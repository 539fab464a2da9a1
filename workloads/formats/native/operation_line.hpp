// One operation as a line of the native format: a flat JSON object whose "op" says which keys it takes.
#pragma once

#include <string>

#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "workloads/formats/native/trace_names.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// The value of "op": "matmul", "all_reduce", "call".
std::string kind_name(const Operation& operation);

/// Keys at their defaults are left out.
std::string operation_line(const Operation& operation, const TraceNames& names);

/// Adds what is wrong with the line to `problems`, under `place`.
Operation read_operation(const Json& line, TraceNames& names, const std::string& place, Problems& problems);

}  // namespace lockstep::workloads
