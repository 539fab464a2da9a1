// The parts of a model as one GPU sees them, each a list of steps. The forward pass, the backward pass,
// recomputation, parameter counts and activation memory are all derived from this one description.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "common/kernel.hpp"
#include "workloads/model/model.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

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
};

/// The settings that would rather run a step again than keep its result.
enum class Rerun { Never, IfSelective, IfFreeing };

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
};

using LayerSteps = std::vector<LayerStep>;

/// The kinds of building block. All of a model's parts of one kind are alike.
enum class Part { Embedding, Layer, WindowLayer, ExpertLayer, ExpertWindowLayer, Head };
constexpr auto names(Part) {
  return std::array{"embedding", "layer", "windowed layer", "expert layer", "windowed expert layer", "head"};
}

constexpr bool is_layer(Part part) {
  return part != Part::Embedding && part != Part::Head;
}

/// `index` counts from 0.
Part part_of_layer(const Model& model, int index);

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
