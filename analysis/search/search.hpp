// Finds the best training plans by branch and bound. Plans that are illegal or do not fit go first. The rest
// are taken in the order of a rough lower bound on their score, until that is above the scores in hand. The
// best is then changed in one choice at a time, for as long as that improves it.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/search/job_size.hpp"
#include "analysis/sweep/points.hpp"
#include "analysis/sweep/sweep.hpp"
#include "common/process/pool.hpp"
#include "workloads/plan/plan.hpp"

namespace lockstep::analysis {

enum class Objective { Time, Cost };
constexpr auto names(Objective) {
  return std::array{"time", "cost"};
}

/// Of training on a billion tokens: over the whole run with training.tokens, and else by the step alone.
struct Score {
  static constexpr double tokens = 1e9;

  double hours = 0;
  std::optional<double> usd;

  double by(Objective objective) const { return objective == Objective::Time ? hours : *usd; }
};

enum class Verdict { Ranked, Outrun, Unfinished, TooLarge, Illegal, Unreached };
constexpr auto names(Verdict) {
  return std::array{"simulated",    "cannot win", "simulation did not finish",
                    "does not fit", "illegal",    "not reached"};
}

struct Candidate {
  /// The point of the sweep whose plan it is.
  size_t point = 0;
  workloads::Plan plan;
  Verdict verdict = Verdict::Outrun;
  /// As results.csv has it.
  std::string status;
  /// For a plan that fits.
  std::optional<Score> bound;
  /// For a ranked plan, its score and its result as JSON text.
  std::optional<Score> score;
  std::string result;
  /// With SearchOptions::fills_machine.
  std::optional<JobSize> size;
  /// Whether it is held to the rules of the scenario's framework.
  bool is_launchable = true;
};

struct SearchOptions {
  Objective objective = Objective::Time;
  /// The first `top` ranks, and the best plan at each point, are those that simulating every plan would give.
  size_t top = 1;
  /// Simulate every plan that fits.
  bool exhaustive = false;
  PoolOptions pool;
  /// Each plan takes as much of the installed machine as it can, in place of cluster.gpus.
  bool fills_machine = false;
  /// Of the grid's plans, and of each best plan's neighbours, only so many are simulated.
  std::optional<size_t> most_in_a_round;
  /// Once it has passed and a plan is in hand, no more are simulated.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Where bounds and results are kept, so that a later search need not repeat them; or empty.
  std::string memory_folder;
  std::function<void(const Candidate&)> on_new_best;
};

/// The plans at every point of `sweep`, each with the verdict of the cheap checks: TooLarge, Illegal, or
/// else Outrun. Throws InputError if the scenario is not one of training, lacks a price to rank by, or
/// allows no legal plan.
std::vector<Candidate> screen_plans(const Sweep& sweep, const SearchOptions& options,
                                    const Progress& progress);
std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective);
std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective, const Progress& progress);

/// Bounds and simulates the plans that passed, adds those that it tries near the best, and sorts all by
/// verdict, the ranked ones best first.
void rank_plans(const Sweep& sweep, std::vector<Candidate>& candidates, const SearchOptions& options,
                const Progress& progress);

}  // namespace lockstep::analysis
