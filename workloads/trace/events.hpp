// Turns the dependencies of another tool's trace into events.
#pragma once

#include <vector>

#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// Takes operations whose `after` holds positions of earlier operations, and gives them events of the trace
/// instead. An event is used again once its last waiter is issued, so there are few.
void add_events(std::vector<Operation>& operations, Trace& trace);

}  // namespace lockstep::workloads
