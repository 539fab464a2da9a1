#include "workloads/training/footprint.hpp"

#include <algorithm>

#include "workloads/layers/recomputation.hpp"

namespace lockstep::workloads {
namespace {

double input_count(const Matmul& product) {
  return static_cast<double>(product.batch) * product.m * product.k;
}

double output_count(const Matmul& product) {
  return static_cast<double>(product.batch) * product.m * product.n;
}

/// The gradients that enter and leave a step.
Bytes working_set(const LayerStep& step, Bytes element) {
  if (const auto* linear = std::get_if<Linear>(&step.work)) {
    return (input_count(linear->product) + output_count(linear->product)) * element;
  }
  if (const auto* product = std::get_if<Matmul>(&step.work)) {
    return 2 * std::max(input_count(*product), output_count(*product)) * element;
  }
  const auto* exchange = std::get_if<Exchange>(&step.work);
  return exchange != nullptr ? 2 * exchange->bytes : Bytes{};
}

/// A product's input, and its output's gradient.
Bytes operands_of_weight_gradient(const Linear& linear, const Plan& plan) {
  const int input_shards = linear.split == Split::Columns && plan.sequence_parallel ? plan.tp : 1;
  const double count = input_count(linear.product) / input_shards + output_count(linear.product);
  return count * element_size(linear.product.precision);
}

}  // namespace

Footprint footprint_of(const LayerSteps& steps, const Plan& plan, const Batch& batch, Bytes input,
                       bool recomputed, double expert_load) {
  const Bytes element = element_size(batch.activations);
  const Recomputation recomputation = recomputation_of(steps, plan, batch, recomputed);
  Footprint footprint{.kept = recomputation.keeps_input ? input : Bytes{}};
  Bytes restored;
  double largest_weights = 0;
  for (size_t index = 0; index < steps.size(); ++index) {
    const LayerStep& step = steps[index];
    const double load = step.routed ? expert_load : 1;
    footprint.kept += load * recomputation.kept[index];
    restored += load * std::max(Bytes{}, step.kept + step.restorable - recomputation.kept[index]);
    footprint.working = std::max(footprint.working, load * working_set(step, element));
    largest_weights = std::max(largest_weights, step.parameters);
    if (const auto* linear = std::get_if<Linear>(&step.work)) {
      footprint.postponed += load * operands_of_weight_gradient(*linear, plan);
    }
  }
  // Autograd makes a gradient in the weights' own precision before it is added to the lasting one.
  footprint.working += restored + largest_weights * element;
  return footprint;
}

}  // namespace lockstep::workloads
