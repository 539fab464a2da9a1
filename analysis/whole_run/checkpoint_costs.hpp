// What a checkpoint holds, which nodes write it, and how long that takes.
#pragma once

#include <optional>

#include "common/errors.hpp"
#include "common/units.hpp"
#include "sim/replay/replay.hpp"
#include "sim/whole_run/checkpoint.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::analysis {

struct Scenario;

/// The checkpoint as it was simulated.
struct CheckpointCosts {
  /// Absent if the run saves nothing.
  std::optional<sim::SaveMode> mode;
  Bytes size;
  /// The part of a save that blocks training.
  Seconds stall;
  /// Where it drains beside training.
  std::optional<Seconds> step_while_draining;
  sim::Saving saving;
  /// How long each save waits for the one before it.
  Seconds backlog;
  /// Where failures threaten the run.
  std::optional<Seconds> young_interval;
  std::optional<Seconds> daly_interval;
  /// How many the store holds, and what that costs over the run.
  double kept = 0;
  double storage_usd = 0;
};

/// Simulates a save and a reload. The interval is left at 0, since the best one depends on the failures.
CheckpointCosts checkpoint_costs(const Scenario& scenario, Seconds step_time,
                                 const sim::ReplayOptions& options, Warnings& warnings);

}  // namespace lockstep::analysis
