// The parts of a model as one GPU sees them, each a list of steps. The forward pass, the backward pass,
// recomputation, parameter counts and activation memory are all derived from this one description.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "common/kernel.hpp"
#include "workloads/layers/part.hpp"
#include "workloads/model/model.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// How many values of an FP8 operand share one scaling factor: all, a block of 128 or more, or 32.
enum class Scaling { Tensor, Block, Mx };
constexpr auto names(Scaling) {
  return std::array{"tensor", "block", "mx"};
}

/// The tokens that go through the model together, and their arithmetic.
struct Batch {
  std::int64_t sequences = 1;
  /// Per sequence, before context parallelism divides them. Keys beyond the queries come from a cache.
  std::int64_t queries = 1;
  std::int64_t keys = 1;

  Precision activations = Precision::Bf16;
  /// Of the layers' matrix products and of their weights. The router and the head are never quantised.
  Precision products = Precision::Bf16;
  Precision weights = Precision::Bf16;
  /// Of the keys and values that attention reads.
  Precision cache = Precision::Bf16;

  /// Training computes a loss for every token; inference needs only each sequence's last logits.
  bool training = false;
  bool fused_attention = true;
  bool fused_loss = true;
  bool dropout = false;
  /// The rows that an expert computes, relative to its even share of the tokens.
  double expert_capacity = 1;

  /// The experts' sizes are known only once the router has run, so the host must wait for them.
  bool dynamic_experts = false;
  Scaling scaling = Scaling::Tensor;
  /// Whether attention's products, and the tokens on their way to the experts, are in FP8.
  bool narrow_attention = false;
  bool narrow_dispatch = false;
  /// The length of the documents that a sequence is packed from, if a mask keeps them apart; or else 0.
  std::int64_t document = 0;
  bool cuda_graphs = false;
  bool compiled = false;

  /// Whether each sequence adds one token to those in its cache.
  bool decodes() const { return queries == 1 && keys > 1; }
};

/// How tensor parallelism divides a weight matrix (Shoeybi et al., arXiv 1909.08053). `Columns` needs the
/// whole input on every rank, and `Rows` leaves partial sums; both imply their collectives.
enum class Split { None, Columns, Rows };

/// A product with weights: m tokens, k inputs and n outputs on this GPU, for `batch` experts.
struct Linear {
  Matmul product;
  Split split = Split::None;
};

/// Attention whose keys and values arrive from the context-parallel ranks, block by block, while it runs.
struct RingAttention {
  /// The work on one rank's block of keys.
  Attention block;
  /// The keys and values of all ranks.
  Bytes circulated;
};

/// Bytes read and written in each direction. No kernel runs in a direction that has none.
struct Elementwise {
  Bytes forward;
  Bytes backward;
};

/// A collective that the computation waits for, and what takes its place in the backward pass.
struct Exchange {
  Group group = Group::Tp;
  Bytes bytes;
  std::optional<CollectiveKind> forward;
  std::optional<CollectiveKind> backward;
  /// Set where the experts' load scales what a rank receives or sends in the forward pass.
  enum class Routing { None, ToExperts, FromExperts } routing = Routing::None;
  /// If the backward pass moves another amount.
  std::optional<Bytes> backward_bytes;
  /// Set if a library of its own moves these tokens, as it does in the forward pass.
  std::optional<TokenRouting> tokens;
};

/// The settings that would rather run a step again than keep its result.
enum class Rerun { Never, IfSelective, IfFreeing };

/// What serving keeps of a sequence in one layer.
struct Cache {
  Bytes per_token;
  /// Only the tokens inside Model::window are kept.
  bool windowed = false;
  Bytes per_sequence;
};

struct LayerStep {
  std::string_view name;
  /// A bare Matmul multiplies two activations, as unfused attention does.
  std::variant<Linear, Matmul, Attention, RingAttention, Elementwise, Exchange> work;
  /// On this GPU.
  double parameters = 0;
  /// Held from the forward pass to the backward pass.
  Bytes kept;
  /// Held as well, unless the step is run again.
  Bytes restorable;
  Rerun rerun = Rerun::Never;
  /// Belongs to the routed experts: its size follows their load, and its parameters their layout.
  bool routed = false;

  /// Those that it is part of, by Module.
  std::bitset<names(Module{}).size()> modules;
  /// For an Elementwise, how many kernels the framework runs for it.
  int kernels = 1;
  /// It is launched only once the host knows the experts' sizes, so no CUDA graph can hold it.
  bool dynamic = false;
  /// Before it, the host waits to learn them.
  bool syncs = false;
  /// For a Linear that stands for several matrices, each one's share of its outputs.
  std::array<double, 3> matrices = {1, 0, 0};
  Cache cache;
  /// It is no Attention, but its work too grows with the keys.
  bool follows_keys = false;

  LayerStep& within(Module module) {
    modules.set(static_cast<size_t>(module));
    return *this;
  }
};

using LayerSteps = std::vector<LayerStep>;

LayerSteps steps_of(Part part, const Model& model, const Plan& plan, const Batch& batch);

/// One GPU's share of the tensor that passes from layer to layer.
Bytes hidden_state(const Model& model, const Plan& plan, const Batch& batch);

/// Parameters on one GPU, apart by the group of ranks that holds copies of them.
struct Parameters {
  double dense = 0;
  double routed = 0;
  /// Those of either kind that the matrix products read in fewer than 16 bits.
  double quantised = 0;

  double total() const { return dense + routed; }
  Parameters& operator+=(const Parameters& other);
};

Parameters parameters_of(const LayerSteps& steps);

}  // namespace lockstep::workloads
