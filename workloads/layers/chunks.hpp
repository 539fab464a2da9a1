// The parts of the model that each pipeline stage runs.
#pragma once

#include <vector>

#include "workloads/layers/layer.hpp"
#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"

namespace lockstep::workloads {

/// Consecutive parts of the model that a stage runs in one go.
using Chunk = std::vector<Part>;

/// For each stage, its chunks. The first chunk of all starts with the embedding, and the last ends with
/// the head.
std::vector<std::vector<Chunk>> chunks_of_each_stage(const Model& model, const Plan& plan);

/// What training adds after the model's last layer, before the head.
Chunk prediction_parts(const Model& model);

}  // namespace lockstep::workloads
