// The vocabulary in which the parts of a model are described: each call adds steps to a list, with the
// sizes that one GPU sees under the plan.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "workloads/layers/layer.hpp"

namespace lockstep::workloads {

/// A dropout mask takes one byte an element.
constexpr Bytes mask_element{1};
/// Softmax statistics, router scores and losses are kept in FP32.
constexpr Bytes statistic = element_size(Precision::Fp32);

/// A weight matrix as the model has it, before tensor parallelism divides it.
struct Matrix {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  Split split = Split::None;
  bool bias = false;
  bool quantisable = true;
};

class StepList {
 public:
  StepList(const Model& model, const Plan& plan, const Batch& batch);

  const Model& model;
  const Plan& plan;
  const Batch& batch;
  /// The size of one activation, and of one input of a quantisable product.
  const Bytes element;
  const Bytes product_input;
  /// This GPU's tokens inside a tensor-parallel region, and between regions, where sequence parallelism
  /// divides them.
  const std::int64_t tokens;
  const std::int64_t own_tokens;

  LayerSteps steps;

  LayerStep& add(LayerStep step);
  LayerStep& linear(std::string_view name, const Matrix& matrix);
  /// Normalises `width` values a token. `output` is the size of one of them as the next step keeps it.
  void norm(std::string_view name, std::int64_t width, Bytes output);
  /// The MLP's nonlinearity, for `outputs` results in all.
  LayerStep& activation(std::string_view name, double outputs);
  /// Adds a branch's result to the hidden state, after dropout.
  void residual(std::string_view name);
  /// Left out if the group has one rank.
  void exchange(std::string_view name, const Exchange& exchange);
  /// The steps that have been added since there were `count`.
  std::span<LayerStep> since(size_t count) { return std::span(steps).subspan(count); }
  /// The edges of a tensor-parallel region, for `bytes` of tokens in all. A Linear's Split implies them.
  void enter_tp_region(std::string_view name, Bytes bytes);
  void leave_tp_region(std::string_view name, Bytes bytes);
};

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t parts) {
  return (count + parts - 1) / parts;
}

/// From the normalised hidden state to the output projection.
void add_attention(StepList& list, bool windowed);
void add_attention(StepList& list, Mixer mixer);
/// The same for a mixer that carries a state from token to token.
void add_recurrence(StepList& list, Mixer mixer);
void add_mlp(StepList& list, std::int64_t width);
/// The router, the routed experts and the shared one.
void add_experts(StepList& list);

/// A gated MLP computes its gate and its values in one product.
inline std::int64_t up_outputs(const Model& model, std::int64_t width) {
  return model.mlp == Mlp::Swiglu ? 2 * width : width;
}

}  // namespace lockstep::workloads
