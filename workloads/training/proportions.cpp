#include "workloads/training/proportions.hpp"

#include "workloads/layers/recomputation.hpp"
#include "workloads/training/footprint.hpp"

namespace lockstep::workloads {
namespace {

/// About what training GPUs of the last ten years compute in the time that they move one byte.
constexpr double flops_per_byte = 200;

Proportions costs_of(const LayerSteps& steps, const Plan& plan) {
  Proportions cost{0, 0, 0};
  const auto add = [&](double forward, double input_gradients) {
    cost.forward += forward;
    cost.input_gradients += input_gradients;
  };
  for (const LayerStep& step : steps) {
    if (const auto* linear = std::get_if<Linear>(&step.work)) {
      add(model_flops(linear->product), model_flops(linear->product));
      cost.weight_gradients += model_flops(linear->product);
    } else if (const auto* product = std::get_if<Matmul>(&step.work)) {
      add(model_flops(*product), 2 * model_flops(*product));
    } else if (const auto* attention = std::get_if<Attention>(&step.work)) {
      add(model_flops(*attention), 2 * model_flops(*attention));
    } else if (const auto* ring = std::get_if<RingAttention>(&step.work)) {
      add(plan.cp * model_flops(ring->block), 2.0 * plan.cp * model_flops(ring->block));
    } else if (const auto* pass = std::get_if<Elementwise>(&step.work)) {
      add(flops_per_byte * pass->forward.value, flops_per_byte * pass->backward.value);
    }
  }
  return cost;
}

}  // namespace

Proportions proportions_of(const LayerSteps& steps, const Plan& plan, const Batch& batch) {
  const bool recomputed = plan.recompute == Recompute::Full;
  Proportions cost = costs_of(steps, plan);
  cost.input_gradients += costs_of(recomputation_of(steps, plan, batch, recomputed).again, plan).forward;
  // A layer begins with a norm, which keeps the layer's input.
  const Footprint footprint = footprint_of(steps, plan, batch, steps.front().kept, recomputed, 1);
  cost.postponed_memory = footprint.postponed / footprint.kept;
  return cost;
}

}  // namespace lockstep::workloads
