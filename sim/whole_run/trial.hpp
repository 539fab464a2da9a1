// One possible history of a job, from its first step to its last durable save.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "common/units.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

/// What a job does with its wall time. `Training` is the work that is kept, at the full job's speed, and
/// `FewerReplicas` the time by which a shrunken job falls behind that speed.
enum class Activity {
  Training,
  Checkpoint,
  LostWork,
  Detection,
  Restart,
  Reload,
  Maintenance,
  Waiting,
  FewerReplicas
};
constexpr auto names(Activity) {
  return std::array{"training", "checkpoint",  "lost_work", "detection",     "restart",
                    "reload",   "maintenance", "waiting",   "fewer_replicas"};
}

/// Sums over one trial or several.
struct Tally {
  std::array<Seconds, names(Activity{}).size()> time;
  /// The time for which GPUs compute, as a mean over all of the job's GPUs.
  Seconds busy;
  /// Indexed as RunSpec::hazards.
  std::vector<double> failures;
  /// For maintenance, or to take back repaired nodes.
  double planned_stops = 0;
  /// Reloads from the fast tier.
  double fast_reloads = 0;

  Seconds& operator[](Activity activity) { return time[static_cast<size_t>(activity)]; }
  Seconds operator[](Activity activity) const { return time[static_cast<size_t>(activity)]; }
  Seconds wall() const;
  double goodput() const { return (*this)[Activity::Training] / wall(); }
  double interruptions() const;
  void add(const Tally& other, double weight = 1);
};

enum class EventKind { Start, Failure, Maintenance, Regrow, Resume, Finish };
constexpr auto names(EventKind) {
  return std::array{"start", "failure", "maintenance", "regrow", "resume", "finish"};
}

struct Event {
  Seconds time;
  EventKind kind = EventKind::Start;
  /// Of a failure: an index into RunSpec::hazards.
  std::optional<int> hazard;
  /// The work done; at a failure, before any of it is lost.
  Seconds work;
  /// The work that a failure loses.
  Seconds lost;
  int gpus = 0;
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
