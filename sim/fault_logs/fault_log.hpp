// Recorded faults: a CSV of node, start and end, or the JSON events of stepfun-ai/InfiniteHBD-Trace.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors.hpp"
#include "common/units.hpp"
#include "sim/fault_logs/effect.hpp"

namespace lockstep::sim {

struct LoggedFault {
  int node = 0;
  /// An index into FaultLog::causes.
  int cause = 0;
  Seconds start;
  Seconds end;
  Effect effect = Effect::Stop;
  /// Of the node's GPUs, while it is slow.
  double slowdown = 1;
};

struct FaultLog {
  /// At least one, in order of start. A fault on a node that is already down only prolongs the first.
  std::vector<LoggedFault> faults;
  /// All faults of a cause have the same effect.
  std::vector<std::string> causes;
  /// The nodes that it names.
  int nodes = 0;
  /// From its beginning until its last event; more than 0.
  Seconds length;
  Warnings warnings;
};

/// `unit` is what a bare 1 means. Times count from 0, or from the first fault where they are dates. Throws an
/// InputError with `source` and the line.
FaultLog parse_fault_log(std::string_view text, const std::string& source, std::optional<Seconds> unit);

}  // namespace lockstep::sim
