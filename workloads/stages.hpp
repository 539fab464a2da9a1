// How a pipeline cuts the model: into pp × virtual_stages chunks, dealt to the stages in turn.
#pragma once

#include <vector>

#include "workloads/layer.hpp"
#include "workloads/model.hpp"
#include "workloads/plan.hpp"

namespace lockstep::workloads {

/// Consecutive parts of the model that a stage runs in one go.
using Chunk = std::vector<Part>;

/// In the model's order. Unless the plan lists them, counts differ by at most one, and the chunks that also
/// hold the embedding or the head are the last to get an extra layer.
std::vector<int> layers_of_each_chunk(const Model& model, const Plan& plan);

/// For each stage, its chunks. The first chunk of all starts with the embedding, and the last ends with
/// the head.
std::vector<std::vector<Chunk>> chunks_of_each_stage(const Model& model, const Plan& plan);

}  // namespace lockstep::workloads
