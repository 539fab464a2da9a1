// Questions about a resolved scenario, on which the rules about unused keys depend.
#pragma once

#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {

bool is_whole_run(const Scenario& scenario);

/// Whether it is a whole run that has failures other than planned stops.
bool can_fail(const Scenario& scenario);

bool has_fast_tier(const Scenario& scenario, sim::FastMedium medium);

bool has_placement(const platforms::Cluster& cluster, platforms::Placement placement);

/// True only where it is certain that all of the job's GPUs share one scale-up domain.
bool stays_in_one_domain(const platforms::Cluster& cluster);

/// Whether a generated fabric has no cables between switches.
bool has_only_leaves(const platforms::Cluster& cluster);

/// Whether a degraded cable or switch may be a scale-up one, whose name has a GPU or an NVSwitch in it.
bool may_degrade_scale_up(const platforms::Degraded& degraded);

/// The dimensions that have more than one rank, in the given order.
std::vector<workloads::Axis> axes_in_use(const workloads::Plan& plan, const std::string& order);

/// Whether a layer of the model keeps a state in place of a KV cache.
bool is_recurrent(const workloads::Model& model);

bool draws_at_random(const Scenario& scenario);

}  // namespace lockstep::analysis
