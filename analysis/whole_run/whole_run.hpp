// A whole training run: its days, failures, cost and energy, built on the simulated step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/whole_run/checkpoint_costs.hpp"
#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/units.hpp"
#include "sim/replay/replay.hpp"
#include "sim/whole_run/interval.hpp"
#include "sim/whole_run/trials.hpp"

namespace lockstep::analysis {

struct Scenario;
struct Step;

/// What a cause does to the job.
struct CauseEffect {
  sim::Effect effect = sim::Effect::Stop;
  /// During a slow fault; for switches, that of a leaf.
  std::optional<Seconds> step;
  /// Evicting the slow node pays if it would stay slow for longer than this.
  std::optional<Seconds> evicting_pays_beyond;
};

/// How the job gets going again.
struct RecoveryPlan {
  Seconds restart;
  /// Absent if they are unlimited.
  std::optional<int> spares;
  /// Absent if they are unlimited, or if a domain is one node.
  std::optional<int> spares_per_domain;
  /// Without the groups of each node.
  std::optional<sim::ReplicaGroups> groups;
};

struct WholeRun {
  double tokens = 0;
  double steps = 0;
  /// With no failures and no saves.
  Seconds ideal;
  CheckpointCosts checkpoint;
  /// While the job is up.
  std::optional<Seconds> mtbf;
  /// Indexed as the tally's failures.
  std::vector<std::string> causes;
  sim::Trials trials;
  std::vector<sim::IntervalPoint> goodput_by_interval;

  double spare_gpus = 0;
  double gpu_hours = 0;
  /// If a price is known.
  std::optional<double> cost_usd;
  double energy_mwh = 0;
  std::optional<Seconds> deadline;
  /// Indexed as `causes`.
  std::vector<CauseEffect> effects;
  /// If the scenario has failures.
  std::optional<RecoveryPlan> recovery;

  double goodput() const { return trials.mean.goodput(); }
};

/// The scenario must have training.tokens, and `step` must be its step. Throws RunError if the run cannot
/// finish.
WholeRun simulate_whole_run(const Scenario& scenario, const Step& step, const sim::ReplayOptions& options,
                            Warnings& warnings);

/// The `run` object of a result.
Json to_json(const WholeRun& run);

/// The history of the trial of median length.
std::string events_csv(const WholeRun& run);

}  // namespace lockstep::analysis
