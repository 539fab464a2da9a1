// What serving a batch takes: latency, throughput, memory and cost.
#pragma once

#include <optional>

#include "analysis/step/step.hpp"
#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/units.hpp"
#include "sim/replay/replay.hpp"

namespace lockstep::analysis {

struct Scenario;

/// The degrees of one replica.
struct ReplicaShape {
  int tp = 1;
  int pp = 1;

  int gpus() const { return tp * pp; }
};

/// Where lengths vary, times are means over several batches.
struct InferenceResult {
  /// Of one replica.
  int batch = 0;
  /// Means over the sequences.
  double input_tokens = 0;
  double output_tokens = 0;

  /// Until every sequence of the batch has its first token.
  Seconds ttft;
  /// Between a sequence's later tokens.
  Seconds time_per_token;
  /// From the prompts to the last token: the prefill and every decode step, summed.
  Step total;
  /// Of all GPUs, over the total time.
  double output_tokens_per_s = 0;
  /// If a price is known.
  std::optional<double> usd_per_million_output_tokens;

  MemoryFit memory;
  /// The weights that the fullest GPU keeps in host memory.
  Bytes offloaded;
  /// The smallest replica that holds the batch with nothing offloaded, if there is one.
  std::optional<ReplicaShape> smallest_replica;
};

/// The scenario must have `inference`.
InferenceResult simulate_inference(const Scenario& scenario, const sim::ReplayOptions& options,
                                   Warnings& warnings);

/// The `inference` object of a result.
Json to_json(const InferenceResult& result);

}  // namespace lockstep::analysis
