// One collective alone on all of a job's GPUs, as nccl-tests runs it.
#pragma once

#include "analysis/step/step.hpp"

namespace lockstep::analysis {

workloads::Trace trace_of(const CollectiveRun& collective, int ranks);

struct CollectiveResult {
  workloads::CollectiveKind kind{};
  Bytes bytes;
  int ranks = 0;
  sim::Algorithm algorithm{};
  Seconds time;
  /// The buffer over the time; and that scaled, as nccl-tests does, to the rate that each rank's links carry.
  ByteRate algorithm_bandwidth;
  ByteRate bus_bandwidth;
  Diagnosis diagnosis;
  Warnings warnings;
};

/// `bytes` is the whole buffer.
CollectiveResult simulate_collective(const Scenario& scenario, workloads::CollectiveKind kind, Bytes bytes,
                                     sim::ReplayOptions options = {});

/// The same in two steps, for callers that keep the replay.
Step collective_step(const Scenario& scenario, const CollectiveRun& collective,
                     sim::ReplayOptions options = {});
CollectiveResult collective_result(const Scenario& scenario, const CollectiveRun& collective,
                                   const Step& step);

/// What nccl-tests would print.
Json figures_of(const CollectiveResult& result);
/// With the diagnosis and the warnings too.
Json to_json(const CollectiveResult& result);

}  // namespace lockstep::analysis
