// The feed-forward half of a layer with a mixture of experts, as Megatron runs it with each of its
// dispatchers.
#include <algorithm>
#include <cmath>

#include "workloads/layers/dispatch_sizes.hpp"
#include "workloads/layers/step_list.hpp"
#include "workloads/trace/token_copies.hpp"

namespace lockstep::workloads {
namespace {

using enum CollectiveKind;

/// In training: the scores, the choice, the weights, the map of choices, and the loss that balances them.
constexpr int routing_kernels = 8;
/// In training: the counts, the indices and the copy.
constexpr int permutation_kernels = 3;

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

/// Reads `rows_in` tokens and writes `rows_out`, in another order.
LayerStep& add_permutation(StepList& list, std::string_view name, double rows_in, double rows_out) {
  const Bytes moved = (rows_in + rows_out) * list.model.hidden * list.element;
  return list.add({.name = name,
                   .work = Elementwise{moved, moved},
                   .kernels = list.batch.training ? permutation_kernels : 1});
}

/// The router's weights are applied before the last product, so its bias must be weighted too. Megatron does
/// that one expert at a time, in FP32, then joins the results and casts them (TEGroupedMLP._apply_bias).
void add_weighted_biases(StepList& list, double rows, int experts) {
  constexpr Bytes forward_passes{4 + (2 + 4 + 4) + (4 + 4) + (4 + 2)};
  constexpr Bytes backward_passes{(2 + 4) + (4 + 2) + 2 * (4 + 4 + 4) + (2 + 2)};
  const double values = rows * list.model.hidden;
  list.add({.name = "expert biases",
            .work = Elementwise{values * forward_passes, values * backward_passes},
            .routed = true,
            .kernels = 2 * experts + 2});
}

/// The experts' MLPs as grouped products, over `rows` routed tokens in all.
void add_expert_mlps(StepList& list, double rows) {
  const Model& model = list.model;
  const std::int64_t busy = busy_experts(list);
  const auto rows_each = static_cast<std::int64_t>(std::ceil(rows / busy));
  const int held = model.experts / list.plan.ep;
  const int bias = model.biases == Biases::All ? 1 : 0;
  const auto add_product = [&](std::string_view name, std::int64_t inputs, std::int64_t outputs, Bytes kept) {
    Matmul product = {rows_each, outputs, inputs, busy, list.batch.products, list.batch.weights};
    product.grouped = list.batch.training && busy > 1;
    list.add({.name = name,
              .work = Linear{product},
              .parameters = static_cast<double>(held) * outputs * (inputs + bias),
              .kept = kept,
              .routed = true});
  };

  const std::int64_t width = *model.ffn / list.plan.expert_slices();
  add_product("expert up projection", model.hidden, up_outputs(model, width),
              rows * model.hidden * list.product_input);
  list.activation("expert activation", rows * width).within(Module::ExpertActivation).routed = true;
  add_product("expert down projection", width, model.hidden, Bytes{});
  if (bias > 0 && list.batch.training && !list.batch.compiled) {
    add_weighted_biases(list, rows, held);
  }
}

/// One GPU's `tokens`, on their way to their experts and back.
class Dispatcher {
 public:
  /// `pooling` ranks divide each expert, and pool what they have received before it runs.
  Dispatcher(StepList& list, std::int64_t tokens, int pooling)
      : list_(list),
        tokens_(static_cast<double>(tokens)),
        copies_(tokens_ * list.model.top_k * list.batch.expert_capacity),
        token_size_(copy_size(list.model.hidden, list.batch.activations)),
        sent_size_(list.batch.narrow_dispatch ? copy_size(list.model.hidden, Precision::Fp8) : token_size_),
        pooling_(pooling) {}

  void add() {
    const ExpertDispatch dispatch = list_.plan.ep > 1 ? list_.plan.expert_dispatch : ExpertDispatch::AllToAll;
    if (dispatch == ExpertDispatch::AllToAll) {
      add_all_to_all();
    } else if (dispatch == ExpertDispatch::AllGather) {
      add_all_gather();
    } else {
      add_library(dispatch);
    }
  }

 private:
  /// A copy for each expert. They arrive in the order of their senders, and each expert needs its own
  /// together.
  void add_all_to_all() {
    add_permutation(list_, "sort tokens by expert", tokens_, copies_);
    list_.exchange("dispatch", going_out(AllToAll, AllToAll, copies_));
    add_own_experts(copies_, list_.plan.ep > 1 && list_.model.experts > list_.plan.ep);
    list_.exchange("combine", coming_back(AllToAll, AllToAll, copies_));
    // The router's weights were applied in the activation function, so the results need not be kept.
    add_permutation(list_, "sum expert outputs", copies_, tokens_);
  }

  /// Every GPU gets all tokens, and picks out those for its own experts.
  void add_all_gather() {
    const double gathered = tokens_ * list_.plan.ep;
    list_.exchange("dispatch", going_out(AllGather, ReduceScatter, gathered));
    add_own_experts(gathered, true);
    list_.exchange("combine", coming_back(ReduceScatter, AllGather, gathered));
  }

  /// A GPU gets each token once, however many of its experts want it.
  void add_library(ExpertDispatch dispatch) {
    const Model& model = list_.model;
    const TokenLibrary library = dispatch == ExpertDispatch::HybridEp ? TokenLibrary::HybridEp
                                 : list_.batch.decodes()              ? TokenLibrary::DeepEpLowLatency
                                                                      : TokenLibrary::DeepEp;
    TokenRouting routing = {.library = library,
                            .tokens = static_cast<std::int64_t>(std::ceil(copies_ / model.top_k)),
                            .experts = model.experts,
                            .top_k = model.top_k,
                            .groups = model.expert_groups,
                            .top_groups = model.top_groups.value_or(model.expert_groups),
                            .sms = list_.plan.dispatch_sms.value_or(usual_sms(library))};
    if (library == TokenLibrary::HybridEp) {
      list_.exchange("routing map",
                     {Group::Ep, routing_map_size(routing, list_.plan.ep), AllGather, std::nullopt});
    }
    list_.exchange("dispatch", going_out(AllToAll, AllToAll, copies_, routing));
    // The low-latency kernels write each copy straight into its expert's buffer.
    const bool sorts = library != TokenLibrary::DeepEpLowLatency;
    add_own_experts(sorts ? copies_ / model.top_k * holders_reached(routing, list_.plan.ep) : copies_, sorts);
    routing.combines = true;
    list_.exchange("combine", coming_back(AllToAll, AllToAll, copies_, routing));
  }

  /// From `received` tokens to as many results.
  void add_own_experts(double received, bool sorts) {
    const size_t first = list_.steps.size();
    const Bytes pooled = received * pooling_ * token_size_;
    const double rows = copies_ * pooling_;
    if (pooling_ > 1) {
      list_.exchange("expert inputs", {slices(), pooled, AllGather, ReduceScatter});
    }
    if (sorts) {
      add_permutation(list_, "group tokens by expert", received * pooling_, rows).routed = true;
    }
    add_expert_mlps(list_, rows);
    if (sorts) {
      add_permutation(list_, "group tokens by sender", rows, received * pooling_).routed = true;
    }
    if (pooling_ > 1) {
      list_.exchange("expert outputs", {slices(), pooled, ReduceScatter, AllGather});
    }
    // To go with CUDA graphs, HybridEP fills buffers of a fixed size, and leaves the experts' sizes on the
    // GPU.
    const bool sizes_stay = list_.batch.cuda_graphs && list_.plan.ep > 1 &&
                            list_.plan.expert_dispatch == ExpertDispatch::HybridEp;
    list_.steps[first].syncs = list_.batch.dynamic_experts && !sizes_stay;
    for (LayerStep& step : list_.since(first)) {
      step.dynamic = list_.batch.dynamic_experts;
    }
  }

  Group slices() const { return pooling_ == list_.plan.tp ? Group::Tp : Group::ExpertTp; }

  /// Only what goes toward the experts can be narrow, since what comes back is summed.
  Exchange going_out(CollectiveKind forward, CollectiveKind backward, double rows,
                     std::optional<TokenRouting> routing = {}) const {
    return {Group::Ep, rows * sent_size_, forward, backward, Exchange::Routing::ToExperts, rows * token_size_,
            routing};
  }

  Exchange coming_back(CollectiveKind forward, CollectiveKind backward, double rows,
                       std::optional<TokenRouting> routing = {}) const {
    return {
        Group::Ep, rows * token_size_, forward, backward, Exchange::Routing::FromExperts, rows * sent_size_,
        routing};
  }

  StepList& list_;
  double tokens_;
  double copies_;
  Bytes token_size_;
  Bytes sent_size_;
  int pooling_;
};

void add_shared_experts(StepList& list) {
  const size_t first = list.steps.size();
  add_mlp(list, list.model.shared_ffn);
  if (list.model.shared_gate) {
    list.linear("shared expert gate", {.inputs = list.model.hidden, .outputs = 1, .quantisable = false});
  }
  for (LayerStep& step : list.since(first)) {
    step.within(Module::SharedExperts);
  }
}

}  // namespace

void add_experts(StepList& list) {
  const Model& model = list.model;
  const Plan& plan = list.plan;
  const Bytes scores = static_cast<double>(list.own_tokens) * model.experts * statistic;
  list.linear(
      "router",
      {.inputs = model.hidden, .outputs = model.experts, .bias = model.router_bias, .quantisable = false});
  list.add({.name = "choose experts",
            .work = Elementwise{2 * scores, 3 * scores},
            .kept = scores,
            .kernels = list.batch.training && !list.batch.compiled ? routing_kernels : 1});

  if (plan.expert_slices() != plan.tp || (plan.sequence_parallel && plan.ep > 1)) {
    // Each rank dispatches only its own tokens, so that none crosses the network tp times.
    Dispatcher(list, list.own_tokens, plan.expert_slices()).add();
  } else {
    const Bytes state = static_cast<double>(list.tokens) * model.hidden * list.element;
    list.enter_tp_region("expert inputs", state);
    Dispatcher(list, list.tokens, 1).add();
    list.leave_tp_region("expert outputs", state);
  }
  if (model.shared_ffn > 0) {
    add_shared_experts(list);
  }
}

}  // namespace lockstep::workloads
