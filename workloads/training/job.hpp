// A training job, worked out as far as the trace and the memory model both need it.
#pragma once

#include <map>
#include <vector>

#include "workloads/layers/chunks.hpp"
#include "workloads/layers/layer.hpp"
#include "workloads/schedules/schedule.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::workloads {

/// Of master weights, optimizer moments and accumulated gradients.
constexpr Bytes fp32_size = element_size(Precision::Fp32);

/// A part at its place in a chunk, with what the plan does to it there.
struct PlacedPart {
  Part part{};
  /// For a layer, its number in the model.
  int layer = 0;
  /// All of its forward pass is run again.
  bool recomputed = false;
  /// What it keeps for the backward pass waits in host memory.
  bool offloaded = false;
};

class Job {
 public:
  /// The inputs must have passed their checks, and must outlive the job.
  Job(const Model& model, const Plan& plan, const Training& training);

  const Model& model;
  const Plan& plan;
  const Training& training;
  const Batch micro_batch;
  const Pipeline pipeline;
  /// The plan's ZeRO level, or 0 if no two ranks divide any weights.
  const int zero;

  const std::vector<Chunk>& chunks(int stage) const { return chunks_[stage]; }
  std::vector<PlacedPart> placed_parts(int stage, int chunk) const;
  /// Of every kind of part that the model has.
  const std::map<Part, LayerSteps>& steps() const { return steps_; }
  const LayerSteps& steps(Part part) const { return steps_.at(part); }

  Parameters parameters(Part part) const { return parameters_.at(part); }
  Parameters parameters(const Chunk& parts) const;
  Parameters stage_parameters(int stage) const;
  /// One rank's share of `held` among the data-parallel ranks.
  double shard_of(const Parameters& held) const;
  /// How many of `held` one rank updates. The two stages that DualPipe gives the same weights share the work.
  double updated_of(const Parameters& held) const;

  Bytes weight_size() const { return element_size(micro_batch.activations); }
  /// The mean size of those weights as they are stored and gathered.
  Bytes stored_size(const Parameters& weights) const;
  /// Adam's two moments, and a master copy of weights that are narrower than FP32.
  Bytes optimizer_state_size() const;
  /// What a checkpoint saves of each parameter: its FP32 value and both moments.
  Bytes checkpoint_size() const { return fp32_size + 2 * element_size(training.moment_precision); }
  Bytes gradient_size() const { return element_size(training.gradient_precision); }

  /// From ZeRO-2 on, whole gradients live only until they are scattered. That happens after every
  /// micro-batch, except that an interleaved pipeline first sums a chunk's consecutive ones.
  bool scatters_every_micro_batch() const { return zero >= 2 && (plan.pp == 1 || plan.virtual_stages == 1); }
  /// Unless it lies beyond the plan's `recompute_layers`.
  bool recomputes_whole(Part part) const { return plan.recompute == Recompute::Full && is_layer(part); }

 private:
  /// For each position of a chunk in the model.
  std::vector<int> first_layers_;
  std::vector<std::vector<Chunk>> chunks_;
  std::map<Part, LayerSteps> steps_;
  std::map<Part, Parameters> parameters_;
};

}  // namespace lockstep::workloads
