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
  /// Of every kind of part that the model has.
  const std::map<Part, LayerSteps>& steps() const { return steps_; }
  const LayerSteps& steps(Part part) const { return steps_.at(part); }

  Parameters parameters(Part part) const { return parameters_.at(part); }
  Parameters parameters(const Chunk& parts) const;
  Parameters stage_parameters(int stage) const;
  /// How many of `held` one rank updates.
  double shard_of(const Parameters& held) const;

  Bytes weight_size() const { return element_size(micro_batch.activations); }
  Bytes gradient_size() const { return element_size(training.gradient_precision); }

  /// From ZeRO-2 on, whole gradients live only until they are scattered. That happens after every
  /// micro-batch, except that an interleaved pipeline first sums a chunk's consecutive ones.
  bool scatters_every_micro_batch() const { return zero >= 2 && (plan.pp == 1 || plan.virtual_stages == 1); }
  bool recomputes_whole(Part part) const { return plan.recompute == Recompute::Full && is_layer(part); }

 private:
  std::vector<std::vector<Chunk>> chunks_;
  std::map<Part, LayerSteps> steps_;
  std::map<Part, Parameters> parameters_;
};

}  // namespace lockstep::workloads
