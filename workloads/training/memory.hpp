// The memory that a training job needs. It needs no trace, so a plan search can ask thousands of times.
#pragma once

#include <vector>

#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/plan/stage_memory.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::workloads {

/// One entry for each pipeline stage.
std::vector<StageMemory> training_memory(const Model& model, const Plan& plan, const Training& training);

}  // namespace lockstep::workloads
