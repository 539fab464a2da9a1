// The memory that one micro-batch needs in one part of the model.
#pragma once

#include "workloads/layers/layer.hpp"

namespace lockstep::workloads {

struct Footprint {
  /// From the forward pass to the backward pass.
  Bytes kept;
  /// From the inputs' gradients to the weights', where a schedule separates them.
  Bytes postponed;
  /// While its backward pass runs.
  Bytes working;
};

/// `input` is the size of the part's input, and `expert_load` the factor on what the routed experts hold.
Footprint footprint_of(const LayerSteps& steps, const Plan& plan, const Batch& batch, Bytes input,
                       bool recomputed, double expert_load);

}  // namespace lockstep::workloads
