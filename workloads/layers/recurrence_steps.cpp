// The mixers that carry a state from token to token: Gated DeltaNet and Mamba-2. Both are linear attention
// with a decay (Dao and Gu, arXiv 2405.21060), where Mamba's C, B and x are the queries, keys and values.
#include <algorithm>

#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {
namespace {

/// On one GPU.
struct Recurrence {
  std::int64_t heads = 0;
  /// Of queries and keys, each of which serves several heads.
  std::int64_t key_heads = 0;
  std::int64_t key_dim = 0;
  std::int64_t value_dim = 0;
  /// For each head and token: the decay, and DeltaNet's rate of learning.
  int gates = 0;
  /// Of the convolution, for each channel.
  int taps = 0;
  /// Those of the decays and of the output's norm.
  double other_parameters = 0;
  /// The tokens that the usual kernels take at once.
  std::int64_t chunk = 0;
  /// Products of a chunk's tokens with the state, and of the tokens with each other.
  int state_products = 0;
  int token_products = 0;

  std::int64_t values() const { return heads * value_dim; }
  std::int64_t channels() const { return 2 * key_heads * key_dim + values(); }
};

Recurrence recurrence_of(const Model& model, Mixer mixer, int tp) {
  if (mixer == Mixer::Linear) {
    const LinearAttention& delta = *model.linear_attention;
    const int heads = delta.value_heads / tp;
    // The delta rule also reads the state, and solves a triangular system in each chunk.
    return {.heads = heads,
            .key_heads = divide_up(delta.key_heads, tp),
            .key_dim = delta.key_dim,
            .value_dim = delta.value_dim,
            .gates = 2,
            .taps = delta.convolution,
            .other_parameters = 2.0 * heads + delta.value_dim,
            .chunk = 64,
            .state_products = 3,
            .token_products = 5};
  }
  const StateSpace& mamba = *model.state_space;
  const int heads = mamba.heads / tp;
  return {.heads = heads,
          .key_heads = divide_up(mamba.groups, tp),
          .key_dim = mamba.state,
          .value_dim = mamba.head_dim,
          .gates = 1,
          .taps = mamba.convolution + 1,
          .other_parameters = heads * (3.0 + mamba.head_dim),
          .chunk = 128,
          .state_products = 2,
          .token_products = 1};
}

/// Inside a chunk the tokens meet as in attention, and the state carries what earlier chunks left.
void add_scan(StepList& list, const Recurrence& mixer, Bytes state) {
  const Batch& batch = list.batch;
  if (batch.decodes()) {
    const double steps = static_cast<double>(list.tokens);
    list.add({.name = "update state", .work = Elementwise{.forward = 2 * steps * state}});
    return;
  }
  const std::int64_t chunk = std::min(mixer.chunk, batch.queries);
  const std::int64_t pieces = divide_up(list.tokens, chunk) * mixer.heads;
  const Precision precision = batch.activations;
  list.add(
      {.name = "scan inside chunks",
       .work = Matmul{chunk, mixer.value_dim, chunk, pieces * mixer.token_products, precision, precision}});
  list.add({.name = "scan across chunks",
            .work = Matmul{chunk, mixer.value_dim, mixer.key_dim, pieces * mixer.state_products, precision,
                           precision}});
}

}  // namespace

void add_recurrence(StepList& list, Mixer mixer) {
  const Recurrence own = recurrence_of(list.model, mixer, list.plan.tp);
  const std::int64_t projected = own.channels() + own.values() + own.gates * own.heads;
  const Bytes row = static_cast<double>(list.tokens) * list.element;
  const Bytes inputs = static_cast<double>(projected) * row;
  const Bytes channels = static_cast<double>(own.channels()) * row;
  const Bytes values = static_cast<double>(own.values()) * row;
  const Bytes state = static_cast<double>(own.values() * own.key_dim) * statistic;
  using enum CollectiveKind;

  list.linear("mixer input projection", {list.model.hidden, projected * list.plan.tp, Split::Columns}).kept =
      inputs;
  // A state needs the whole sequence, so context-parallel ranks trade their tokens for some of the heads.
  list.exchange("mixer inputs", {Group::Cp, inputs, AllToAll, AllToAll});
  list.add({.name = "convolution",
            .work = Elementwise{2 * channels, 3 * channels},
            .parameters = static_cast<double>(own.channels()) * own.taps,
            .kept = channels});
  add_scan(list, own, state);
  list.exchange("mixer output", {Group::Cp, values, AllToAll, AllToAll});
  list.add({.name = "gated norm",
            .work = Elementwise{3 * values, 5 * values},
            .parameters = own.other_parameters,
            .kept = values,
            .restorable = values * (list.product_input / list.element),
            .rerun = Rerun::IfFreeing});
  list.linear("mixer output projection", {own.values() * list.plan.tp, list.model.hidden, Split::Rows})
      .cache = {.per_sequence = state + static_cast<double>(own.channels() * own.taps) * list.element};
}

}  // namespace lockstep::workloads
