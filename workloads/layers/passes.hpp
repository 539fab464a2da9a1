// Turns a part's steps into the operations of a pass: kernels, and the collectives of tensor, context and
// expert parallelism around them.
#pragma once

#include <optional>
#include <vector>

#include "workloads/layers/layer.hpp"
#include "workloads/layers/recomputation.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/plan/trace_builder.hpp"

namespace lockstep::workloads {

/// Where experts overlap, tokens travel on a side stream, and each direction of pass waits for its own.
constexpr std::string_view forward_tokens = "forward tokens";
constexpr std::string_view backward_tokens = "backward tokens";

class PassWriter {
 public:
  /// `expert_load` is the row of Trace::loads that scales the routed experts' work.
  PassWriter(BlockBuilder& block, const Plan& plan, const Batch& batch, std::optional<int> expert_load = {})
      : block_(block), plan_(plan), batch_(batch), expert_load_(expert_load) {}

  void forward(const LayerSteps& steps);
  /// Restores what the plan did not keep of the forward pass.
  void recompute(const LayerSteps& steps, bool everything);
  /// `accumulates`: the weights' gradients are added to FP32 ones in memory.
  void backward(const LayerSteps& steps, bool accumulates);
  /// The two halves of `backward`.
  void input_gradients(const LayerSteps& steps);
  void weight_gradients(const LayerSteps& steps, bool accumulates);

 private:
  void forward(const LayerStep& step);
  void forward(const LayerStep& step, const Linear& linear);
  void forward(const LayerStep& step, const RingAttention& ring);
  void input_gradient(const LayerStep& step);
  void input_gradient(const LayerStep& step, const Linear& linear);
  void input_gradient(const LayerStep& step, const RingAttention& ring);
  void column_gradients(const LayerStep& step, const Linear& linear, bool accumulates);
  void weight_gradient(const LayerStep& step, const Linear& linear, bool accumulates);

  void write_delayed_gradients();

  void compute(const LayerStep& step, std::string_view suffix, Kernel kernel, int kernels = 1);
  void exchange(const LayerStep& step, const Exchange& exchange, bool backward);
  /// Narrows one operand of a quantised product: `width` values for each token that this GPU holds.
  void cast(const LayerStep& step, const Linear& linear, std::int64_t width, bool between_regions);
  bool scales_blocks(const Matmul& product) const;
  /// Megatron joins the matrices that read one input, such as those of queries, keys and values, into one
  /// product. DTensor multiplies by each on its own. `outputs` is the dimension along which they are joined.
  void multiply(const LayerStep& step, std::string_view suffix, const Matmul& product,
                std::int64_t Matmul::*outputs);
  /// NCCL joins and divides a tensor by its first dimension. Under DTensor that is the sequences and not the
  /// tokens, so a tensor of several sequences is copied into the other order.
  void reorder(const LayerStep& step, const Transfer& transfer);
  /// A product with the gather that feeds it, or with the reduction of its partial sums.
  void gather_and_multiply(const LayerStep& step, std::string_view suffix, const Matmul& product);
  void multiply_and_reduce(const LayerStep& step, std::string_view suffix, const Matmul& product);
  Transfer gather_of(const LayerStep& step, const Matmul& product) const;
  Transfer reduction_of(const LayerStep& step, const Matmul& product) const;
  bool gathers_inputs() const { return plan_.tp > 1 && plan_.sequence_parallel; }
  /// Megatron keeps only this rank's tokens of an input, so the weights' gradient needs another gather.
  bool gathers_again() const { return gathers_inputs() && !plan_.uses_dtensor(); }

  BlockBuilder& block_;
  const Plan& plan_;
  const Batch& batch_;
  std::optional<int> expert_load_;
  Purpose purpose_ = Purpose::Compute;
  /// The experts' weight gradients that are to run while their input gradients travel.
  std::vector<std::pair<const LayerStep*, Matmul>> delayed_;
};

}  // namespace lockstep::workloads
