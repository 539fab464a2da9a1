#include "workloads/layers/model_counts.hpp"

#include <map>

#include "workloads/layers/chunks.hpp"

namespace lockstep::workloads {
namespace {

template <class Count>
double sum_over_steps(const Model& model, const Batch& sequence, Count count) {
  std::map<Part, int> parts = {{Part::Embedding, 1}, {Part::Head, 1}};
  for (int layer = 0; layer < model.layers; ++layer) {
    ++parts[part_of_layer(model, layer)];
  }
  for (const Part part : prediction_parts(model)) {
    ++parts[part];
  }
  const Plan one_gpu = {.dp = 1};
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
  return sum_over_steps(model, {}, [](const LayerStep& step) { return step.parameters; });
}

double active_parameters(const Model& model) {
  return sum_over_steps(model, {}, [&](const LayerStep& step) {
    return step.routed ? step.parameters / model.experts * model.top_k : step.parameters;
  });
}

double training_flops_per_token(const Model& model, int seq_len) {
  return training_flops_per_token(model, {.seq_len = seq_len});
}

double training_flops_per_token(const Model& model, const FlopCount& count) {
  const int seq_len = count.seq_len;
  const Batch sequence = {.queries = seq_len, .keys = seq_len, .training = true, .document = count.document};
  const double forward = sum_over_steps(model, sequence, [&](const LayerStep& step) {
    if (const auto* linear = std::get_if<Linear>(&step.work)) {
      return 2.0 * linear->product.n * linear->product.k *
             (step.routed ? model.top_k * count.routed_share : 1);
    }
    if (const auto* attention = std::get_if<Attention>(&step.work)) {
      const double unmasked = attention->mean_keys_seen() / static_cast<double>(attention->most_keys_seen());
      return model_flops(*attention) / seq_len * (count.causal ? unmasked : 1);
    }
    const auto* product = std::get_if<Matmul>(&step.work);
    return product != nullptr ? model_flops(*product) / seq_len : 0;
  });
  return 3 * forward;
}

}  // namespace lockstep::workloads
