// Several jobs on one machine: each one's step beside the others, and what slows it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/jobs/neighbours.hpp"
#include "analysis/step/step.hpp"
#include "analysis/whole_run/whole_run.hpp"
#include "sim/jobs/together.hpp"

namespace lockstep::analysis {

struct JobResult {
  std::string name;
  /// Its time and its breakdown are the means beside the other jobs. It has no links.
  Step step;
  Seconds alone;
  /// Absent if the job shares no link with another.
  std::optional<sim::SharedSteps> shared;
  /// Absent if it is hardly slowed.
  std::optional<Blame> slowed_by;
  /// For training.
  std::optional<Throughput> throughput;
  std::optional<MemoryFit> memory;
  std::optional<WholeRun> whole_run;

  /// Its step is then only a lower bound.
  bool is_starved() const { return shared && shared->starved; }
  double slowdown() const { return alone > Seconds{} ? step.time / alone : 1; }
};

struct JobsResult {
  std::vector<JobResult> jobs;
  /// The whole machine over the longest step. Its ranks are those of one job after another.
  Step all;

  /// Over the jobs' GPUs.
  double mean_slowdown() const;
};

/// The scenario must have been resolved with its jobs. Recorded ranks are numbered as in JobsResult::all.
JobsResult simulate_jobs(const Scenario& scenario, const sim::ReplayOptions& options, Warnings& warnings);

/// A few ranks of each job, for a timeline.
std::vector<int> typical_ranks(const std::vector<JobSpec>& jobs);

/// Adds `jobs` and `sharing` to a result.
void add_to_result(const JobsResult& jobs, Json& result);

}  // namespace lockstep::analysis
