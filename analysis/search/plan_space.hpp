// The plans that a search considers: which keys it chooses, and from what values.
#pragma once

#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"
#include "analysis/sweep/sweep.hpp"
#include "workloads/plan/plan.hpp"

namespace lockstep::analysis {

/// Every combination of the keys that `source` leaves open in which the degrees divide the GPUs and the
/// micro-batch divides a replica's batch. `scenario` is `source` resolved with Needs::Cluster, and has a
/// model and training. The plans have yet to be checked against the model.
std::vector<workloads::Plan> candidate_plans(const Scenario& scenario, const ScenarioSource& source);

/// The keys that a search chooses, with their values in `plan`.
std::vector<Setting> searched_settings(const workloads::Plan& plan);

}  // namespace lockstep::analysis
