// Finds the best training plans by branch and bound. Plans that are illegal or do not fit go first. The rest
// are taken in the order of a rough lower bound on their score, until that is above the scores in hand. Each
// gets a closer bound, and is simulated if it passes that too.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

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
  double hours = 0;
  std::optional<double> usd;

  double by(Objective objective) const { return objective == Objective::Time ? hours : *usd; }
};

enum class Verdict { Ranked, Outrun, Unfinished, TooLarge, Illegal };
constexpr auto names(Verdict) {
  return std::array{"simulated", "cannot win", "simulation did not finish", "does not fit", "illegal"};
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
};

struct SearchOptions {
  Objective objective = Objective::Time;
  /// The first `top` ranks, and the best plan at each point, are those that simulating every plan would give.
  size_t top = 1;
  /// Simulate every plan that fits.
  bool exhaustive = false;
  PoolOptions pool;
};

/// The plans at every point of `sweep`, each with the verdict of the cheap checks: TooLarge, Illegal, or
/// else Outrun. Throws InputError if the scenario is not one of training, lacks a price to rank by, or
/// allows no legal plan.
std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective);
std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective, const Progress& progress);

/// Bounds and simulates the plans that passed, and sorts all by verdict, the ranked ones best first.
void rank_plans(const Sweep& sweep, std::vector<Candidate>& candidates, const SearchOptions& options,
                const Progress& progress);

}  // namespace lockstep::analysis
