// The plans that each framework accepts, as its own checks have it: Megatron Core 0.19's, torchtitan 0.2.2's
// and DeepSpeed's.
#pragma once

#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"
#include "platforms/software.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::analysis {

struct Refusal {
  std::string key;
  /// Why, and what to set instead.
  std::string reason;
};

/// Empty if the framework can launch the job. All three must have passed their own checks.
std::vector<Refusal> refusals_of(platforms::Framework framework, const workloads::Model& model,
                                 const workloads::Plan& plan, const workloads::Training& training);

/// Those of the framework in a training scenario's profile. Ideal software has none.
std::vector<Refusal> refusals_of(const Scenario& scenario);
/// `warnings`, and one more for each of those.
Warnings warnings_with_refusals(const Scenario& scenario, Warnings warnings);

/// Whether the plan numbers its ranks as this order would.
bool is_ordered_as(const workloads::Plan& plan, const std::string& order);

}  // namespace lockstep::analysis
