#include "workloads/layers/layer.hpp"

#include <utility>

#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {
namespace {

/// Tensor parallelism divides the vocabulary, padded to a multiple of its degree.
double embedding_parameters(const StepList& list) {
  return static_cast<double>(divide_up(list.model.vocab, list.plan.tp)) * list.model.hidden;
}

void add_embedding(StepList& list) {
  const Bytes looked_up = static_cast<double>(list.tokens) * list.model.hidden * list.element;
  // The backward pass writes a dense gradient of the whole table, then adds that to an FP32 one.
  const Bytes table_gradient = embedding_parameters(list) * (2 * list.element + 2 * statistic);
  const double positions = static_cast<double>(list.model.learned_positions) * list.model.hidden;
  list.add({.name = "embedding",
            .work = Elementwise{2 * looked_up, looked_up + table_gradient},
            .parameters = embedding_parameters(list) + positions});
  list.leave_tp_region("embedding", looked_up);
}

void add_layer(StepList& list, Part part) {
  const Model& model = list.model;
  list.norm("attention norm", model.hidden, list.product_input);
  add_attention(list, part == Part::WindowLayer || part == Part::ExpertWindowLayer);
  if (model.norms_per_layer > 2) {
    list.norm("attention output norm", model.hidden, Bytes{});
  }
  list.residual("attention residual");

  if (model.norms_per_layer > 1) {
    list.norm("mlp norm", model.hidden, list.product_input);
  }
  if (part == Part::ExpertLayer || part == Part::ExpertWindowLayer) {
    add_experts(list);
  } else {
    add_mlp(list, model.dense_ffn.value_or(*model.ffn));
  }
  if (model.norms_per_layer > 3) {
    list.norm("mlp output norm", model.hidden, Bytes{});
  }
  list.residual("mlp residual");
}

void add_loss(StepList& list) {
  const double count = static_cast<double>(list.tokens) * divide_up(list.model.vocab, list.plan.tp);
  const Bytes logits = count * list.element;
  const Bytes widened = count * statistic;
  // Either way the logits are widened to FP32, and kept so. Fused, three passes widen them and find the
  // maximum, exponentiate and sum, and divide; one more narrows their gradient. Unfused, the cast, the two
  // reductions and the subtraction are passes of their own, and so is the cast back.
  const Elementwise fused = {logits + (1 + 2 * 2) * widened, widened + logits};
  const Elementwise unfused = {logits + (1 + 2 + 3 * 2) * widened, (2 + 1) * widened + logits};
  list.add({.name = "loss", .work = list.batch.fused_loss ? fused : unfused, .kept = widened});
  // For each token: the largest logit, the sum of exponentials, and the target's logit.
  list.exchange("loss", {Group::Tp, 3.0 * list.tokens * statistic, CollectiveKind::AllReduce, std::nullopt});
}

void add_head(StepList& list) {
  const Model& model = list.model;
  list.norm("final norm", model.hidden, list.element);
  LayerStep& logits = list.linear(
      "logits",
      {.inputs = model.hidden, .outputs = model.vocab, .split = Split::Columns, .quantisable = false});
  if (model.tied_embeddings && list.plan.pp == 1) {
    logits.parameters = 0;
  }
  if (list.batch.training) {
    add_loss(list);
  }
}

}  // namespace

Part part_of_layer(const Model& model, int index) {
  const bool sees_all = model.full_attention_every > 0 && (index + 1) % model.full_attention_every == 0;
  const bool windowed = model.window > 0 && !sees_all;
  if (model.experts > 0 && index >= model.dense_layers) {
    return windowed ? Part::ExpertWindowLayer : Part::ExpertLayer;
  }
  return windowed ? Part::WindowLayer : Part::Layer;
}

LayerSteps steps_of(Part part, const Model& model, const Plan& plan, const Batch& batch) {
  Batch tokens = batch;
  if (part == Part::Head && !batch.training) {
    tokens.queries = 1;
  }
  StepList list(model, plan, tokens);
  if (part == Part::Embedding) {
    add_embedding(list);
  } else if (part == Part::Head) {
    add_head(list);
  } else {
    add_layer(list, part);
  }
  return std::move(list.steps);
}

Bytes hidden_state(const Model& model, const Plan& plan, const Batch& batch) {
  const StepList list(model, plan, batch);
  return static_cast<double>(list.own_tokens) * model.hidden * list.element;
}

Parameters& Parameters::operator+=(const Parameters& other) {
  dense += other.dense;
  routed += other.routed;
  quantised += other.quantised;
  return *this;
}

Parameters parameters_of(const LayerSteps& steps) {
  Parameters sum;
  for (const LayerStep& step : steps) {
    (step.routed ? sum.routed : sum.dense) += step.parameters;
    const auto* linear = std::get_if<Linear>(&step.work);
    if (linear != nullptr && element_size(linear->product.weights) < element_size(Precision::Bf16)) {
      sum.quantised += step.parameters;
    }
  }
  return sum;
}

}  // namespace lockstep::workloads
