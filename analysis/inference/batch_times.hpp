// The time that one batch takes from its prompts to its last token. Prefill is replayed whole; of the decode
// steps a few are replayed, and the rest lie on straight lines between them.
#pragma once

#include "common/units.hpp"
#include "sim/machine/machine.hpp"
#include "sim/replay/replay.hpp"
#include "workloads/serving/serving.hpp"

namespace lockstep::analysis {

/// Adds `weight` times a replay's time, breakdown and traffic to `total`. Peaks are the higher of the two.
void accumulate(sim::Replay& total, const sim::Replay& part, double weight = 1);

struct BatchTimes {
  sim::Replay prefill;
  sim::Replay decode;
  /// From a sequence's first token to its last, summed over the sequences.
  Seconds sequences_decoding;
};

class BatchTimer {
 public:
  /// All three must outlive it.
  BatchTimer(const workloads::Serving& serving, sim::Machine& machine, const sim::ReplayOptions& options)
      : serving_(serving), machine_(machine), options_(options) {}

  BatchTimes times_of(const workloads::Requests& requests) const;

  /// Replays the step after each sequence's token number `step`. At least one must have a token to come.
  sim::Replay decode_step(const workloads::Requests& requests, int step) const;

 private:
  sim::Replay replay(const std::vector<workloads::Round>& rounds) const;

  const workloads::Serving& serving_;
  sim::Machine& machine_;
  const sim::ReplayOptions& options_;
};

}  // namespace lockstep::analysis
