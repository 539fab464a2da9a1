// A model's parameters and FLOPs, summed over the steps of its parts as one GPU would run them.
#pragma once

#include "workloads/model/model.hpp"

namespace lockstep::workloads {

double parameters(const Model& model);
/// The parameters that one token passes through: all but the experts that it is not routed to.
double active_parameters(const Model& model);

/// 3L(2W + 4sq) + 6Vh, the count behind MFU: forward and backward, with nothing recomputed and no saving
/// from the causal mask. In a layer with a sliding window, s is at most the window.
double training_flops_per_token(const Model& model, int seq_len);

/// What a job changes in that count.
struct FlopCount {
  int seq_len = 1;
  /// As Batch::document. No query sees more keys than this.
  int document = 0;
  /// The share of the routed tokens that are not dropped.
  double routed_share = 1;
  /// Leave out the scores that the causal mask hides, which is about half of them.
  bool causal = false;
};

double training_flops_per_token(const Model& model, const FlopCount& count);

}  // namespace lockstep::workloads
