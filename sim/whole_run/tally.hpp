// Where a run's time went, and what it met.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "common/units.hpp"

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

/// The rest of the wall time, which goes to faults that do not stop the whole job at once. `Corruption` is
/// the work that is rolled back, and `Eviction` the restarts and reloads that leave a slow node behind.
enum class Setback { Slowdown, Stall, Corruption, Eviction, GroupsDown };
constexpr auto names(Setback) {
  return std::array{"slowdown", "stall", "corruption", "eviction", "groups_down"};
}

/// The time of each activity, and then that of each setback.
using TimeParts = std::array<Seconds, names(Activity{}).size() + names(Setback{}).size()>;
std::string name_of_part(size_t part);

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

  std::array<Seconds, names(Setback{}).size()> setbacks;
  /// The slow and stalling faults, indexed as RunSpec::hazards.
  std::vector<double> episodes;
  double evictions = 0;
  /// Of `failures`: those that the other replica groups outlived, and those that only lemons have.
  double group_failures = 0;
  double lemon_failures = 0;
  double retired_lemons = 0;

  Seconds& operator[](Activity activity) { return time[static_cast<size_t>(activity)]; }
  Seconds operator[](Activity activity) const { return time[static_cast<size_t>(activity)]; }
  Seconds& operator[](Setback setback) { return setbacks[static_cast<size_t>(setback)]; }
  Seconds operator[](Setback setback) const { return setbacks[static_cast<size_t>(setback)]; }
  TimeParts parts() const;
  Seconds wall() const;
  double goodput() const { return (*this)[Activity::Training] / wall(); }
  double interruptions() const;
  /// The interruptions, planned stops, episodes and evictions together.
  double incidents() const;
  void add(const Tally& other, double weight = 1);
};

}  // namespace lockstep::sim
