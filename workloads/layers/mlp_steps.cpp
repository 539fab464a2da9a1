// The feed-forward half of a dense layer.
#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {

void add_mlp(StepList& list, std::int64_t width) {
  const Model& model = list.model;
  const bool bias = model.biases == Biases::All;
  LayerStep& up =
      list.linear("mlp up projection", {model.hidden, up_outputs(model, width), Split::Columns, bias});
  if (model.mlp == Mlp::Swiglu) {
    up.matrices = {0.5, 0.5, 0};
  }
  list.activation("mlp activation", static_cast<double>(list.tokens) * divide_up(width, list.plan.tp));
  list.linear("mlp down projection", {width, model.hidden, Split::Rows, bias});
}

}  // namespace lockstep::workloads
