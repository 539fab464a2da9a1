// A model laid out to serve: what each GPU holds, and the traces of prefill and decode. Both come from the
// description of a layer that training uses.
#pragma once

#include <vector>

#include "common/units.hpp"
#include "workloads/layers/layer.hpp"
#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/plan/stage_memory.hpp"
#include "workloads/serving/inference.hpp"
#include "workloads/serving/requests.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// Weights in integers are widened as they are multiplied, so they ask nothing of a GPU's arithmetic.
constexpr bool is_weight_only(Precision precision) {
  return precision == Precision::Int8 || precision == Precision::Int4;
}

struct Serving {
  /// The model and the plan are resolved, and `inference` has passed its check.
  Serving(const Model& model, Plan plan, const Inference& inference);

  const Model& model;
  /// Without sequence parallelism, unless the experts need it.
  Plan plan;
  const Inference& inference;
  /// For each stage, the share of its layers' weights that it fetches from host memory in every pass.
  std::vector<double> offloaded_share;

  /// A pass as the description of a layer takes it: its sequences at their mean lengths, or all of its tokens
  /// as one sequence if it both prefills and decodes.
  Batch batch_of(const ForwardPass& pass) const;
  /// On one GPU.
  Bytes weights_of(const LayerSteps& steps) const;
};

/// What batches ask of memory at their worst, whatever the plan.
struct Demand {
  std::int64_t sequences = 0;
  /// In the cache of a layer that attends to all tokens, and in that of a layer with a sliding window.
  double cached_tokens = 0;
  double windowed_tokens = 0;
  /// In one forward pass.
  std::int64_t pass_tokens = 0;
};

Demand demand_of(const std::vector<Requests>& batches, const Model& model, const Inference& inference);

/// One entry for each pipeline stage, with all weights on the GPUs.
std::vector<StageMemory> serving_memory(const Serving& serving, const Demand& demand);

/// Moves out to host memory as much of the layers' weights as each stage needs in order to fit in `capacity`,
/// or all of them. Updates `stages` and serving.offloaded_share, and returns the most that one GPU gave up.
Bytes offload(Serving& serving, std::vector<StageMemory>& stages, Bytes capacity);

/// Passes that go through the pipeline one after another.
using Round = std::vector<ForwardPass>;

/// Each pass of a later round waits for the tokens of the pass in its place in the round before, or for all
/// of that round if it has another number of passes. Every replica serves the same requests.
Trace serving_trace(const Serving& serving, const std::vector<Round>& rounds);

/// A pass is the sum of these. Each depends on few numbers, so that a table of it is small.
enum class Portion {
  /// The layers without their attention and routed experts, which depend on the number of tokens.
  Tokens,
  /// The routed experts, which depend on the tokens of all the replicas that share them.
  Experts,
  /// Attention, which depends on each cohort's shape.
  Attention,
  /// The head, sampling and the engine's work on a step, which depend on the number of sequences.
  Sampling,
  /// Sending the activations to the next stage.
  Handover,
};

/// All stages run their share of the portion at once, so each rank ends after the time that its share takes.
Trace portion_trace(const Serving& serving, const ForwardPass& pass, Portion portion);

/// Sends a KV cache from one replica, which has the first `senders` ranks, to another, which has the rest.
/// The ranks send in parallel, and each receiver gets its entry of `shards`.
Trace cache_transfer_trace(int senders, const std::vector<Bytes>& shards);

}  // namespace lockstep::workloads
