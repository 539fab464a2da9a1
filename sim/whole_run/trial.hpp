// One possible history of a job, from its first step to its last durable save.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "common/units.hpp"
#include "sim/whole_run/run_spec.hpp"
#include "sim/whole_run/tally.hpp"

namespace lockstep::sim {

enum class EventKind {
  Start,
  Failure,
  Maintenance,
  Regrow,
  Resume,
  Finish,
  Slow,
  Stall,
  /// A slow or stalling fault has passed, or a replica group is back.
  Recover,
  /// It is noticed.
  Corruption,
  Eviction,
  GroupFailure,
};
constexpr auto names(EventKind) {
  return std::array{"start", "failure", "maintenance", "regrow",     "resume",   "finish",
                    "slow",  "stall",   "recover",     "corruption", "eviction", "group_failure"};
}

struct Event {
  Seconds time;
  EventKind kind = EventKind::Start;
  /// Of a fault: an index into RunSpec::hazards.
  std::optional<int> hazard;
  /// The work done; at a failure, before any of it is lost.
  Seconds work;
  /// The work that a failure loses.
  Seconds lost;
  int gpus = 0;
  /// Since the start.
  TimeParts spent;
};

struct Trial {
  Tally tally;
  /// The faults and stops that it went through, which is what its cost in CPU time follows.
  std::int64_t incidents = 0;
  bool finished = false;
  /// It was given up, because after many incidents it had kept next to none of its time.
  bool hopeless = false;
};

/// A trial is hopeless once it has had this many incidents and its goodput is below `least_goodput`.
constexpr std::int64_t incidents_to_judge = 100'000;
constexpr double least_goodput = 1e-3;

/// Runs trial number `index`, but no further than about `most_incidents`. `observe` is told of each event.
Trial run_trial(const RunSpec& spec, std::uint64_t seed, int index, std::int64_t most_incidents,
                const std::function<void(const Event&)>& observe = {});

}  // namespace lockstep::sim
