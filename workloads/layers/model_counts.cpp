#include "workloads/layers/model_counts.hpp"

#include <map>

#include "workloads/layers/layer.hpp"

namespace lockstep::workloads {
namespace {

template <class Count>
double sum_over_steps(const Model& model, int seq_len, Count count) {
  std::map<Part, int> parts = {{Part::Embedding, 1}, {Part::Head, 1}};
  for (int layer = 0; layer < model.layers; ++layer) {
    ++parts[part_of_layer(model, layer)];
  }
  const Plan one_gpu = {.dp = 1};
  const Batch sequence = {.queries = seq_len, .keys = seq_len, .training = true};
  double sum = 0;
  for (const auto& [part, times] : parts) {
    for (const LayerStep& step : steps_of(part, model, one_gpu, sequence)) {
      sum += times * count(step);
    }
  }
  return sum;
}

}  // namespace

double parameters(const Model& model) {
  return sum_over_steps(model, 1, [](const LayerStep& step) { return step.parameters; });
}

double active_parameters(const Model& model) {
  return sum_over_steps(model, 1, [&](const LayerStep& step) {
    return step.routed ? step.parameters / model.experts * model.top_k : step.parameters;
  });
}

double training_flops_per_token(const Model& model, int seq_len) {
  const double forward = sum_over_steps(model, seq_len, [&](const LayerStep& step) {
    if (const auto* linear = std::get_if<Linear>(&step.work)) {
      return 2.0 * linear->product.n * linear->product.k * (step.routed ? model.top_k : 1);
    }
    const auto* attention = std::get_if<Attention>(&step.work);
    return attention != nullptr ? model_flops(*attention) / seq_len : 0;
  });
  return 3 * forward;
}

}  // namespace lockstep::workloads
