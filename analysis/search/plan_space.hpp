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

/// The likelier plans among those whose degrees are powers of two, whatever the number of GPUs and the batch.
std::vector<workloads::Plan> plans_of_any_size(Scenario scenario, const ScenarioSource& source);

/// The keys that a search chooses, with their values in `plan`.
std::vector<Setting> searched_settings(const workloads::Plan& plan);
/// Tells the plans of one search apart.
std::string name_of_plan(const workloads::Plan& plan);
/// For people: "tp 8, pp 16, virtual_stages 4". It leaves out the keys at their defaults.
std::string describe_choices(const workloads::Plan& plan);

/// Whether a search may choose this dotted key.
bool is_searched(const std::string& key, const ScenarioSource& source);
/// Returns the open keys that have no effect in this plan to their defaults.
void drop_idle_choices(workloads::Plan& plan, const ScenarioSource& source);

}  // namespace lockstep::analysis
