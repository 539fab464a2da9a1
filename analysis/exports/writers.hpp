// The two writers. Each also reads its own text back as `lockstep import` would, which shows what it could
// not say.
#pragma once

#include <string>

#include "analysis/imports/draft.hpp"
#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

std::string write_megatron(const Scenario& scenario, Draft& read_back);
std::string write_torchtitan(const Scenario& scenario, Draft& read_back);

/// A model's keys in a form that is equal for all ways of writing one model.
Json plain_model(workloads::Model model);

}  // namespace lockstep::analysis
