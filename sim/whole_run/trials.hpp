// Many seeded trials of one job. Memory grows with the number of trials, and not with their length.
#pragma once

#include <cstdint>
#include <vector>

#include "common/progress.hpp"
#include "sim/whole_run/run_spec.hpp"
#include "sim/whole_run/trial.hpp"

namespace lockstep::sim {

struct Trials {
  Tally mean;
  /// Each trial's wall time, shortest first.
  std::vector<Seconds> lengths;
  /// Of the trial of median length. Of a kind that it has many thousands of, it keeps evenly spaced ones.
  std::vector<Event> events;

  /// Interpolated between trials; `share` is from 0 to 1.
  Seconds quantile(double share) const;
  double share_within(Seconds limit) const;
};

/// Runs fewer than `wanted` if each meets tens of thousands of failures. Throws a RunError that gives the
/// reason if the job cannot finish, and an InputError if the trials would meet too many failures to follow.
/// `progress` is told what fraction of the trials has run.
Trials run_trials(const RunSpec& spec, std::uint64_t seed, int wanted, const Progress& progress = {});

/// Goodput from some tens of thousands of failures, at a small and bounded cost. It is 0 or nearly so for a
/// job that cannot finish.
double sampled_goodput(const RunSpec& spec, std::uint64_t seed);

}  // namespace lockstep::sim
