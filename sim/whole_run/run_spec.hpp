// A training job as a whole run of months sees it: durations, rates and sizes, with no word of models.
//
// Work is measured in seconds: the time that the healthy job takes for it, at full size and with no saves.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/units.hpp"
#include "sim/fault_logs/fault_log.hpp"
#include "sim/whole_run/failures.hpp"

namespace lockstep::sim {

constexpr Seconds never{std::numeric_limits<double>::infinity()};

struct FastSaving {
  /// The most work between two saves.
  Seconds interval;
  Seconds write;
  Seconds read;
};

struct Saving {
  /// The work between two saves to the store.
  Seconds interval;
  /// The training time that a save costs: its stall, and what its drain takes from the steps beside it.
  Seconds cost;
  /// From the start of a save until it is durable; at least `cost`.
  Seconds write;
  Seconds read;
  std::optional<FastSaving> fast;
};

/// One way in which a hazard can strike, such as on a leaf switch or on one above the leaves.
struct Impact {
  /// The share of the hazard's faults that strike in this way.
  double share = 1;
  /// The nodes that depend on the component.
  int nodes = 1;
  /// The job's speed during a slow fault, as a share of the usual.
  double speed = 1;
};

/// A cause of faults, with the rate at which it strikes this job.
struct Hazard {
  std::string name;
  /// While the job is up, at full size.
  double per_second = 0;
  Seconds detect;
  Seconds restart;
  /// The mean time for which it takes a node away, if it does.
  std::optional<Seconds> repair;
  bool fast_tier_survives = false;

  Effect effect = Effect::Stop;
  Component per = Component::Node;
  std::vector<Impact> impacts = {Impact{}};
  /// The mean time until it passes, or until a corruption is noticed.
  Seconds duration;
  /// The standard deviation of that time's logarithm.
  double duration_sigma = 0;
  /// What one replica group takes to restart. If absent, the fault stops all groups.
  std::optional<Seconds> group_restart;

  /// Whether a lemon suffers it more often.
  bool breaks_one_node() const { return effect == Effect::Stop && repair && is_in_one_node(per); }
};

/// A fault log to replay in place of random failures. Its causes index the job's hazards.
struct Recording {
  FaultLog log;
  /// The nodes that it watched.
  int nodes = 0;
  std::optional<Seconds> start;
  /// The job's speed while one of its nodes has each of the log's slowdowns.
  std::map<double, double> speed_at_slowdown;
};

/// The sizes at which a job can run: any number of equal units from `fewest_units` to `units`.
struct Sizes {
  int units = 1;
  int fewest_units = 1;
  int gpus_per_unit = 1;
  int gpus_per_node = 1;
  /// The work done in a second of training, for fewer than `units`.
  std::function<double(int)> speed;

  int nodes_for(int unit_count) const {
    return (unit_count * gpus_per_unit + gpus_per_node - 1) / gpus_per_node;
  }
  int nodes() const { return nodes_for(units); }
};

/// Runs of nodes that share a scale-up domain. A spare from elsewhere can only replace a whole rack.
struct Racks {
  /// How many nodes the job uses in each rack.
  int nodes = 1;
  int spares = 0;
};

/// Data-parallel groups that fail alone.
struct ReplicaGroups {
  int count = 1;
  /// The groups that have a rank on each of the job's nodes.
  std::vector<std::vector<int>> of_node;
  /// The time that a group takes to restart after an eviction.
  Seconds planned_restart;
  /// The time that a restarted group takes to fetch a peer's state.
  Seconds transfer;
};

struct RunSpec {
  Seconds work;
  Saving saving;
  Sizes sizes;

  std::vector<Hazard> hazards;
  double weibull_shape = 1;
  std::optional<Recording> recording;
  /// Of the logarithm of repair times.
  double repair_sigma = 0;
  /// The nodes outside the job's racks. Unlimited if absent.
  std::optional<int> spares;

  std::optional<Maintenance> maintenance;
  /// After a planned stop.
  Seconds planned_restart;

  Racks racks;
  std::optional<Lemons> lemons;
  std::optional<Seconds> evict_after;
  std::optional<ReplicaGroups> groups;
  /// How many checkpoints the store holds. Unlimited if absent.
  std::optional<int> kept_checkpoints;

  /// The rate of the faults that stop the job, if it has no lemons.
  double failures_per_second() const {
    double total = 0;
    for (const Hazard& hazard : hazards) {
      total += hazard.effect == Effect::Stop ? hazard.per_second : 0;
    }
    return total;
  }

  /// Inside the job's racks and outside them.
  double spare_nodes() const {
    const int rack_count = (sizes.nodes() + racks.nodes - 1) / racks.nodes;
    return spares.value_or(0) + static_cast<double>(racks.spares) * rack_count;
  }
};

}  // namespace lockstep::sim
