// How a pipeline cuts the model: into pp × virtual_stages chunks, dealt to the stages in turn.
#pragma once

#include <vector>

#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"

namespace lockstep::workloads {

/// In the model's order. Unless the plan lists them, counts differ by at most one, and the chunks that also
/// hold the embedding or the head are the last to get an extra layer.
std::vector<int> layers_of_each_chunk(const Model& model, const Plan& plan);

}  // namespace lockstep::workloads
