// The file formats of fault logs. Each reader throws an InputError that gives `source` and the line.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"
#include "sim/fault_logs/effect.hpp"

namespace lockstep::sim {

struct FaultRecord {
  std::string node;
  /// May be empty.
  std::string cause;
  Seconds start;
  Seconds end;
  Effect effect = Effect::Stop;
  /// Of the node's GPUs, while it is slow.
  double slowdown = 1;
  /// What the log calls the effect, if that is a word that we do not know.
  std::string unknown_effect;
};

/// Later than any date in a log: about the year 5000 of Unix time.
constexpr Seconds latest_log_time{1e11};

/// Sets a record's effect from what a log says of it. A word other than "slow" or "stall" means that the job
/// stopped. Throws an InputError that has no place.
void set_effect(FaultRecord& record, std::string_view effect, std::optional<double> slowdown);

/// Columns node, start and end, and perhaps cause, effect and slowdown. A time is "3.5h", "2024-05-01
/// 12:30:00", or a number of `unit`.
std::vector<FaultRecord> read_fault_table(std::string_view text, const std::string& source,
                                          std::optional<Seconds> unit);

/// An array of {node_id, event_time, event_type, fault_type}, in days unless `unit` is given. A fault that
/// never ends lasts until the last event.
std::vector<FaultRecord> read_fault_events(std::string_view text, const std::string& source,
                                           std::optional<Seconds> unit);

}  // namespace lockstep::sim
