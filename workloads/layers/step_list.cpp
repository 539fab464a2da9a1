#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {

StepList::StepList(const Model& model, const Plan& plan, const Batch& batch)
    : model(model),
      plan(plan),
      batch(batch),
      element(element_size(batch.activations)),
      product_input(element_size(batch.products)),
      tokens(batch.sequences * divide_up(batch.queries, plan.cp)),
      own_tokens(plan.sequence_parallel ? divide_up(tokens, plan.tp) : tokens) {}

LayerStep& StepList::add(LayerStep step) {
  return steps.emplace_back(step);
}

LayerStep& StepList::linear(std::string_view name, const Matrix& matrix) {
  const Matmul product = {
      .m = matrix.split == Split::None ? own_tokens : tokens,
      .n = matrix.split == Split::Columns ? divide_up(matrix.outputs, plan.tp) : matrix.outputs,
      .k = matrix.split == Split::Rows ? divide_up(matrix.inputs, plan.tp) : matrix.inputs,
      .precision = matrix.quantisable ? batch.products : batch.activations,
      .weights = matrix.quantisable ? batch.weights : batch.activations};
  const double parameters = static_cast<double>(product.n) * (product.k + (matrix.bias ? 1 : 0));
  // DTensor keeps the gathered input for the weights' gradient, where Megatron gathers it again.
  const std::int64_t gathered =
      matrix.split == Split::Columns && plan.uses_dtensor() ? tokens - own_tokens : 0;
  return add({.name = name,
              .work = Linear{product, matrix.split},
              .parameters = parameters,
              .restorable = static_cast<double>(gathered) * matrix.inputs * element_size(product.precision)});
}

void StepList::norm(std::string_view name, std::int64_t width, Bytes output) {
  const double values = static_cast<double>(own_tokens) * width;
  const Bytes input = values * element;
  // A compiler joins it to the sum before it, so its input and its gradient need not pass through memory.
  const double saved = batch.compiled ? 1 : 0;
  add({.name = name,
       .work = Elementwise{(2 - saved) * input, (3 - saved) * input},
       .parameters = width * (model.norm_biases ? 2.0 : 1.0),
       .kept = input,
       .restorable = values * output,
       .rerun = output > Bytes{} ? Rerun::IfFreeing : Rerun::Never});
}

LayerStep& StepList::activation(std::string_view name, double outputs) {
  const Bytes output = outputs * element;
  const Bytes input = output * (model.mlp == Mlp::Swiglu ? 2 : 1);
  return add({.name = name,
              .work = Elementwise{input + output, 2 * input + output},
              .kept = input,
              .restorable = outputs * product_input,
              .rerun = Rerun::IfFreeing});
}

void StepList::residual(std::string_view name) {
  const double values = static_cast<double>(own_tokens) * model.hidden;
  const Bytes state = values * element;
  // Going backward, the sum is that of the two gradients where the branch forked.
  Elementwise pass = {3 * state, 3 * state};
  const Bytes mask = batch.dropout ? values * mask_element : Bytes{};
  if (batch.dropout) {
    pass.forward += mask;
    pass.backward += 2 * state + mask;
  }
  add({.name = name, .work = pass, .kept = mask});
}

void StepList::exchange(std::string_view name, const Exchange& exchange) {
  if (group_size(plan, exchange.group) > 1) {
    add({.name = name, .work = exchange});
  }
}

void StepList::enter_tp_region(std::string_view name, Bytes bytes) {
  using enum CollectiveKind;
  exchange(name, plan.sequence_parallel ? Exchange{Group::Tp, bytes, AllGather, ReduceScatter}
                                        : Exchange{Group::Tp, bytes, std::nullopt, AllReduce});
}

void StepList::leave_tp_region(std::string_view name, Bytes bytes) {
  using enum CollectiveKind;
  exchange(name, plan.sequence_parallel ? Exchange{Group::Tp, bytes, ReduceScatter, AllGather}
                                        : Exchange{Group::Tp, bytes, AllReduce, std::nullopt});
}

}  // namespace lockstep::workloads
