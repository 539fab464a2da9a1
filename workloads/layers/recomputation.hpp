// What a plan keeps of a part's forward pass, and what it runs again for the backward pass instead.
#pragma once

#include <vector>

#include "workloads/layers/layer.hpp"

namespace lockstep::workloads {

/// Whether the plan runs a step again in the backward pass, short of recomputing whole layers.
bool is_rerun(const LayerStep& step, const Plan& plan);

struct Recomputation {
  /// To be run forward before the backward pass.
  LayerSteps again;
  /// For each of the part's steps, what stays in memory until then.
  std::vector<Bytes> kept;
  /// The part's input stays as well.
  bool keeps_input = false;
};

/// With `everything`, only the part's input is kept.
Recomputation recomputation_of(const LayerSteps& steps, const Plan& plan, const Batch& batch,
                               bool everything);

}  // namespace lockstep::workloads
