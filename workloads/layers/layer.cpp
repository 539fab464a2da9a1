#include "workloads/layers/layer.hpp"

#include <utility>

#include "workloads/layers/step_list.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {
namespace {

/// Tensor parallelism divides the vocabulary, padded to a multiple of its degree.
double embedding_parameters(const StepList& list) {
  const std::int64_t rows =
      divide_up(std::int64_t{list.model.vocab} + list.model.extra_embeddings, list.plan.tp);
  return static_cast<double>(rows) * list.model.hidden;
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

void add_mixer(StepList& list, Mixer mixer) {
  const Model& model = list.model;
  list.norm("attention norm", model.hidden, list.product_input);
  list.steps.back().within(Module::Norms);
  if (mixer == Mixer::Linear || mixer == Mixer::StateSpace) {
    add_recurrence(list, mixer);
  } else {
    add_attention(list, mixer);
  }
  if (model.norms_per_layer > 2) {
    list.norm("attention output norm", model.hidden, Bytes{});
  }
  list.residual("attention residual");
}

void add_feed_forward(StepList& list, LayerKind kind) {
  const Model& model = list.model;
  if (model.norms_per_layer > 1 || kind.mixer == Mixer::None) {
    list.norm("mlp norm", model.hidden, list.product_input);
    list.steps.back().within(Module::Norms);
  }
  const size_t first = list.steps.size();
  const bool routes = kind.feed_forward == FeedForward::Experts;
  if (routes) {
    add_experts(list);
  } else {
    add_mlp(list, model.dense_ffn.value_or(*model.ffn));
  }
  for (LayerStep& step : list.since(first)) {
    step.within(routes ? Module::Experts : Module::Mlp);
  }
  for (int norms = 3; norms < model.norms_per_layer; ++norms) {
    list.norm("mlp output norm", model.hidden, Bytes{});
  }
  list.residual("mlp residual");
  // Each half of such a layer has a learned gate on its residual.
  list.steps.back().parameters += kind.mixer == Mixer::Cross ? 2 : 0;
}

void add_layer(StepList& list, LayerKind kind) {
  if (kind.mixer != Mixer::None) {
    add_mixer(list, kind.mixer);
  }
  if (kind.feed_forward != FeedForward::None) {
    add_feed_forward(list, kind);
  }
}

void add_loss(StepList& list, std::int64_t outputs) {
  const double count = static_cast<double>(list.tokens) * divide_up(outputs, list.plan.tp);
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

/// `borrowed`: its matrix is another part's.
void add_head(StepList& list, bool borrowed) {
  const Model& model = list.model;
  const int outputs = model.outputs.value_or(model.vocab);
  list.norm("final norm", model.hidden, list.element);
  if (outputs == 0) {
    return;
  }
  LayerStep& logits =
      list.linear("logits", {model.hidden, outputs, Split::Columns, model.output_bias, false});
  if (borrowed) {
    logits.parameters -= static_cast<double>(divide_up(outputs, list.plan.tp)) * model.hidden;
  }
  if (list.batch.training) {
    add_loss(list, outputs);
  }
}

/// Multi-token prediction (DeepSeek-V3, arXiv 2412.19437) joins the hidden state to the next token's
/// embedding, and runs one more layer and the head on that.
void add_prediction_input(StepList& list) {
  const Model& model = list.model;
  add_embedding(list);
  // The last stage needs a copy of the table, which its prediction layers share.
  const bool has_table = ends_share_a_stage(list.plan) || model.tied_embeddings;
  list.steps.front().parameters = has_table ? 0 : embedding_parameters(list) / model.mtp_layers;
  list.norm("embedding norm", model.hidden, list.product_input);
  list.norm("hidden state norm", model.hidden, list.product_input);
  list.linear("prediction projection", {2 * std::int64_t{model.hidden}, model.hidden});
}

}  // namespace

LayerSteps steps_of(Part part, const Model& model, const Plan& plan, const Batch& batch) {
  Batch tokens = batch;
  if (part == Part::Head && !batch.training) {
    tokens.queries = 1;
  }
  StepList list(model, plan, tokens);
  if (part == Part::Embedding) {
    add_embedding(list);
    if (model.embedding_norm) {
      list.norm("embedding norm", model.hidden, Bytes{});
    }
  } else if (part == Part::Head || part == Part::PredictionHead) {
    add_head(list, part == Part::PredictionHead || (model.tied_embeddings && ends_share_a_stage(plan)));
  } else if (part == Part::PredictionInput) {
    add_prediction_input(list);
  } else {
    add_layer(list, *kind_of(part));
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
