#include "workloads/trace/events.hpp"

#include <fmt/core.h>

namespace lockstep::workloads {

void add_events(std::vector<Operation>& operations, Trace& trace) {
  std::vector<int> waiters(operations.size());
  for (const Operation& operation : operations) {
    for (const int position : operation.after) {
      ++waiters[position];
    }
  }
  int events = 0;
  std::vector<int> unused;
  for (size_t position = 0; position < operations.size(); ++position) {
    Operation& operation = operations[position];
    if (waiters[position] > 0) {
      if (unused.empty()) {
        unused.push_back(events++);
      }
      operation.signals = unused.back();
      unused.pop_back();
    }
    for (int& awaited : operation.after) {
      const int event = *operations[awaited].signals;
      if (--waiters[awaited] == 0) {
        unused.push_back(event);
      }
      awaited = event;
    }
  }
  while (std::ssize(trace.events) < events) {
    trace.events.push_back(fmt::format("dependency {}", trace.events.size()));
  }
}

}  // namespace lockstep::workloads
