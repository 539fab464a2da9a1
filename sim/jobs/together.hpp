// Several jobs in one replay on one machine.
//
// How much two jobs slow each other depends on how their steps line up. So the replay has rounds. In each,
// every job starts at a random point within one of its steps, and then runs step after step until all have
// been measured. Rounds follow each other until every job's mean has settled.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sim/replay/replay.hpp"
#include "workloads/trace/merging.hpp"

namespace lockstep::sim {

/// The most different priorities among the jobs of one replay.
constexpr int most_priorities = 4;
/// The most by which their steps may differ. The shortest is repeated for as long as the longest runs.
constexpr double most_step_ratio = 1e5;

struct SharingJob {
  const workloads::Trace& trace;
  /// The job's own ranks and software. All jobs' machines have the same router.
  const Machine& machine;
  /// Its step with the machine to itself. It must send something through a NIC.
  Seconds alone;
  /// A job gets only what those of higher priority leave of a link.
  int priority = 0;
  /// As in ReplayOptions.
  bool in_job = true;
  std::vector<int> recorded_ranks;
};

/// The steps that a job ran while all the others were running too.
struct SharedSteps {
  int count = 0;
  Seconds mean;
  Seconds shortest;
  Seconds longest;
  Seconds deviation;
  /// The standard error of the mean, from how the rounds differ, or the steps if there is only one round.
  Seconds uncertainty;
  Breakdown breakdown;
  /// Of the first such step. They point into the job's own trace.
  std::vector<Span> spans;
  /// The replay gave up waiting for its steps. `mean` is then a lower bound, and there is no breakdown.
  bool starved = false;
};

struct SharedReplay {
  std::vector<SharedSteps> jobs;
  /// By link.
  std::vector<ByteRate> peaks;
  int classes = 0;
  /// These two are as in Replay.
  bool approximate = false;
  bool rough = false;
};

/// `vacant` is their machine with no rank on it. Of the options, it follows `fold`, `approximate` and
/// `progress`.
SharedReplay replay_together(std::span<const SharingJob> jobs, Machine vacant, std::uint64_t seed,
                             const ReplayOptions& options);

/// Makes spans that are about one part of a trace point into the same part of another.
void move_spans(std::vector<Span>& spans, const workloads::Trace& from, const workloads::TracePart& from_part,
                const workloads::Trace& to, const workloads::TracePart& to_part);

}  // namespace lockstep::sim
