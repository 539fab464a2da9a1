// A training job as a whole run of months sees it: durations, rates and sizes, with no word of models.
//
// Work is measured in seconds: the time that the healthy job takes for it, at full size and with no saves.
#pragma once

#include <functional>
#include <limits>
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

/// A cause of failures, with the rate at which it strikes this job.
struct Hazard {
  std::string name;
  /// While the job is up, at full size.
  double per_second = 0;
  Seconds detect;
  Seconds restart;
  /// The mean time for which it takes a node away, if it does.
  std::optional<Seconds> repair;
  bool fast_tier_survives = false;
};

/// A fault log to replay in place of random failures. Its causes index the job's hazards.
struct Recording {
  FaultLog log;
  /// The nodes that it watched.
  int nodes = 0;
  std::optional<Seconds> start;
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

struct RunSpec {
  Seconds work;
  Saving saving;
  Sizes sizes;

  std::vector<Hazard> hazards;
  double weibull_shape = 1;
  std::optional<Recording> recording;
  /// Of the logarithm of repair times.
  double repair_sigma = 0;
  /// Unlimited if absent.
  std::optional<int> spares;

  std::optional<Maintenance> maintenance;
  /// After a planned stop.
  Seconds planned_restart;

  double failures_per_second() const {
    double total = 0;
    for (const Hazard& hazard : hazards) {
      total += hazard.per_second;
    }
    return total;
  }
};

}  // namespace lockstep::sim
