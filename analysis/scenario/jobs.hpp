// The `jobs` of a scenario. Each becomes a scenario of its own, on the nodes that the earlier ones have left.
#pragma once

#include <vector>

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// `machine` has been resolved from what is left of `source`. Throws an InputError that names the job.
void resolve_jobs(Scenario& machine, const ScenarioSource& source);

/// Each warning stands once, with the names of its jobs unless all have it. A key of the machine has an
/// effect if it has one on any job.
Warnings joint_warnings(const std::vector<JobSpec>& jobs, const std::vector<Warnings>& of_job);

}  // namespace lockstep::analysis
