// In version 1 of the trace formats, the framework's overhead for a step was implied instead of written.
#pragma once

#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// Ends each program that has a kernel given by its shape with the step's overhead, unless the trace says
/// anywhere where that overhead goes. The trace must have passed `check`.
void add_implied_overhead(Trace& trace);

}  // namespace lockstep::workloads
