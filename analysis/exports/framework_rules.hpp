// The plans that each framework accepts, as its own checks have it: Megatron Core 0.19's, torchtitan 0.2.2's
// and DeepSpeed's.
#pragma once

#include <string>
#include <vector>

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

/// Whether the plan numbers its ranks as this order would.
bool is_ordered_as(const workloads::Plan& plan, const std::string& order);

}  // namespace lockstep::analysis
