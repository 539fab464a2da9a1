// The feed-forward half of a layer: one MLP, or a mixture of experts.
#include <algorithm>
#include <cmath>

#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {
namespace {

using enum CollectiveKind;

/// A gated MLP computes its gate and its values in one product.
std::int64_t up_outputs(const Model& model, std::int64_t width) {
  return model.mlp == Mlp::Swiglu ? 2 * width : width;
}

/// The experts of one GPU that can expect a token. In training that is all of them; a small decoding batch
/// leaves some unused, and their weights unread.
std::int64_t busy_experts(const StepList& list) {
  const Model& model = list.model;
  const int held = model.experts / list.plan.ep;
  if (list.batch.training) {
    return held;
  }
  const double passed_over = 1 - static_cast<double>(model.top_k) / model.experts;
  const double idle = std::pow(passed_over, static_cast<double>(list.tokens) * list.plan.ep);
  return std::max<std::int64_t>(1, std::llround(held * (1 - idle)));
}

/// Tokens arrive in the order of their senders, and each of a GPU's experts needs its own together.
void add_regrouping(StepList& list, std::string_view name, double rows) {
  if (list.plan.ep > 1 && list.model.experts > list.plan.ep) {
    const Bytes copied = 2 * rows * list.model.hidden * list.element;
    list.add({.name = name, .work = Elementwise{copied, copied}, .routed = true});
  }
}

/// The experts' MLPs as grouped products, over `rows` routed tokens in all.
void add_expert_mlps(StepList& list, double rows) {
  const Model& model = list.model;
  const std::int64_t busy = busy_experts(list);
  const auto rows_each = static_cast<std::int64_t>(std::ceil(rows / busy));
  const int held = model.experts / list.plan.ep;
  const int bias = model.biases == Biases::All ? 1 : 0;
  const auto add_product = [&](std::string_view name, std::int64_t inputs, std::int64_t outputs, Bytes kept) {
    list.add({.name = name,
              .work = Linear{{rows_each, outputs, inputs, busy, list.batch.products, list.batch.weights}},
              .parameters = static_cast<double>(held) * outputs * (inputs + bias),
              .kept = kept,
              .routed = true});
  };

  const std::int64_t width = *model.ffn / (list.plan.split_experts ? list.plan.tp : 1);
  add_regrouping(list, "group tokens by expert", rows);
  add_product("expert up projection", model.hidden, up_outputs(model, width),
              rows * model.hidden * list.product_input);
  list.activation("expert activation", rows * width).routed = true;
  add_product("expert down projection", width, model.hidden, Bytes{});
  add_regrouping(list, "group tokens by sender", rows);
}

/// Copies each of `tokens` to its experts, wherever they are, and sums their weighted results. With
/// `gathers`, the tensor-parallel ranks pool what they received before the experts run.
void add_routed_experts(StepList& list, std::int64_t tokens, bool gathers) {
  const Bytes token = list.model.hidden * list.element;
  const double copies = static_cast<double>(tokens) * list.model.top_k * list.batch.expert_capacity;
  const Bytes routed = copies * token;
  const Bytes state = static_cast<double>(tokens) * token;

  list.add({.name = "sort tokens by expert", .work = Elementwise{state + routed, state + routed}});
  list.exchange("dispatch", {Group::Ep, routed, AllToAll, AllToAll, Exchange::Routing::ToExperts});
  if (gathers) {
    list.enter_tp_region("expert inputs", routed * list.plan.tp);
    add_expert_mlps(list, copies * list.plan.tp);
    list.leave_tp_region("expert outputs", routed * list.plan.tp);
  } else {
    add_expert_mlps(list, copies);
  }
  list.exchange("combine", {Group::Ep, routed, AllToAll, AllToAll, Exchange::Routing::FromExperts});
  // The router's weights were applied in the activation function, so the results need not be kept.
  list.add({.name = "sum expert outputs", .work = Elementwise{routed + state, routed + state}});
}

}  // namespace

void add_mlp(StepList& list, std::int64_t width) {
  const Model& model = list.model;
  const bool bias = model.biases == Biases::All;
  list.linear("mlp up projection", {model.hidden, up_outputs(model, width), Split::Columns, bias});
  list.activation("mlp activation", static_cast<double>(list.tokens) * divide_up(width, list.plan.tp));
  list.linear("mlp down projection", {width, model.hidden, Split::Rows, bias});
}

void add_experts(StepList& list) {
  const Model& model = list.model;
  const Plan& plan = list.plan;
  const Bytes scores = static_cast<double>(list.own_tokens) * model.experts * statistic;
  list.linear("router", {.inputs = model.hidden, .outputs = model.experts, .quantisable = false});
  list.add({.name = "choose experts", .work = Elementwise{2 * scores, 3 * scores}, .kept = scores});

  if (!plan.split_experts) {
    add_routed_experts(list, list.own_tokens, false);
  } else if (plan.sequence_parallel && plan.ep > 1) {
    // Each rank dispatches only its own tokens, so that none crosses the network tp times.
    add_routed_experts(list, list.own_tokens, true);
  } else {
    const Bytes state = static_cast<double>(list.tokens) * model.hidden * list.element;
    list.enter_tp_region("expert inputs", state);
    add_routed_experts(list, list.tokens, false);
    list.leave_tp_region("expert outputs", state);
  }

  if (model.shared_ffn > 0) {
    add_mlp(list, model.shared_ffn);
  }
}

}  // namespace lockstep::workloads
