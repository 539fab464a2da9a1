// Single changes to a plan, from which advice, remedies and the search's last stage choose.
#pragma once

#include <vector>

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// Ever stronger uses of one way to save memory. Each is an object of the plan's keys, where null removes
/// one.
using Ladder = std::vector<Json>;

/// Every count of layers for a short chunk, and sixteen for a long one, each with `alongside`.
Ladder layer_counts(const char* key, int layers, const Json& alongside);
Ladder recomputed_modules(const workloads::Model& model);
Ladder recomputed_layers(const workloads::Model& model, const workloads::Plan& plan);

/// Objects of the plan's keys, each of which changes one choice. Of each way to recompute, only the least
/// that fits is among them. The plans that they give may be illegal.
std::vector<Json> plan_changes(const Scenario& scenario);

/// Its `dp` is left open. Throws InputError.
workloads::Plan changed_plan(const workloads::Plan& plan, const Json& change);

}  // namespace lockstep::analysis
