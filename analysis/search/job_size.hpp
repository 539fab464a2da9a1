// How large a job to run on a machine whose size no plan need divide.
#pragma once

#include <cstdint>
#include <optional>

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// The share by which the batch may differ from the scenario's.
constexpr double batch_tolerance = 0.1;

struct JobSize {
  int gpus = 0;
  std::int64_t global_batch = 0;
};

/// The most replicas of the plan that the installed machine has room for, beside its spares and with their
/// groups whole, and the batch nearest to the scenario's that they can share. Nothing if there is none.
std::optional<JobSize> largest_job(const Scenario& scenario, const workloads::Plan& plan);

/// The fewest replicas of the plan, each with as many micro-batches as it has in a job of `size`.
JobSize smallest_job_like(const workloads::Plan& plan, JobSize size);

}  // namespace lockstep::analysis
