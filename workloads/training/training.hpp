// A training job's batch and arithmetic, and the trace of one of its steps.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/errors.hpp"
#include "common/kernel.hpp"
#include "workloads/layers/layer.hpp"
#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

enum class AttentionKernel { Flash, Unfused };
constexpr auto names(AttentionKernel) {
  return std::array{"flash", "unfused"};
}

/// describe() says what each member means.
struct Training {
  int global_batch = 0;
  int seq_len = 0;
  std::optional<double> tokens;

  Precision precision = Precision::Bf16;
  Precision gradient_precision = Precision::Fp32;
  AttentionKernel attention = AttentionKernel::Flash;
  std::optional<bool> dropout;
  std::optional<bool> fused_loss;

  std::optional<double> capacity_factor;
  double expert_imbalance = 0;
  std::optional<std::vector<double>> expert_load;

  bool balanced_routing = true;
  Scaling scaling = Scaling::Tensor;
  Precision attention_precision = Precision::Bf16;
  Precision dispatch_precision = Precision::Bf16;
  Precision moment_precision = Precision::Fp32;
  bool narrow_weights = true;
  bool cuda_graphs = false;
  bool compiled = false;
  std::optional<int> document_length;

  double tokens_per_step() const { return static_cast<double>(global_batch) * seq_len; }
};

void describe(Keys& keys, Training& training);

/// Checks the job against a model and a plan that resolved without problems.
void check(const Training& training, const Model& model, const Plan& plan, Problems& problems,
           Warnings& warnings);

/// The sequence length, padded so that the ranks which divide a sequence get equal parts.
int padded_seq_len(const Plan& plan, const Training& training);

/// What one pipeline works through in a step.
int micro_batches(const Plan& plan, const Training& training);

/// One step in the steady state. `seed` draws the experts' loads.
Trace training_trace(const Model& model, const Plan& plan, const Training& training, std::uint64_t seed);

}  // namespace lockstep::workloads
