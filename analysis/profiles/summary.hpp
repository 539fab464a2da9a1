// Where a profiled job's time went, rank by rank, and which rank the others waited for.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "common/input/json.hpp"
#include "workloads/formats/profiler/profile.hpp"

namespace lockstep::analysis {

/// The parts into which a step is divided, whether it was measured or simulated.
enum class StepPart { Matmuls, Attention, OtherKernels, ExposedCommunication, Idle };
constexpr auto names(StepPart) {
  return std::array{"matmuls", "attention", "other_kernels", "exposed_communication", "idle"};
}

struct StepParts {
  std::array<Seconds, names(StepPart{}).size()> times;

  Seconds& operator[](StepPart part) { return times[static_cast<size_t>(part)]; }
  Seconds operator[](StepPart part) const { return times[static_cast<size_t>(part)]; }
  Seconds total() const;
  /// Scales the three kinds of kernel so that they add up to this.
  void set_compute(Seconds compute);
};

/// Times are totals over the rank's whole trace, but for `step` and `parts`.
struct RankSummary {
  int rank = 0;
  int steps = 0;
  /// The mean of the host's steps, or the whole span if it marked none.
  Seconds step;
  Seconds span;
  /// For how long any kernel but NCCL's ran; any of NCCL's; and one of NCCL's and no other.
  Seconds compute;
  Seconds communication;
  Seconds exposed_communication;
  Seconds copies;
  int collectives = 0;
  /// For how long it kept the other ranks of its collectives waiting, on average over them.
  Seconds waited_for;
  /// Of the part of its span that belongs to the profiled steps.
  StepParts parts;
};

struct ProfileSummary {
  std::vector<RankSummary> ranks;
  int world_size = 0;
  std::string gpu;
  /// An index into `ranks`. Nothing if no two ranks share a recorded collective.
  std::optional<int> straggler;
  Warnings warnings;

  /// Of one step, as means over the ranks.
  StepParts mean_step() const;
};

ProfileSummary summarize(const workloads::profiler::Profile& profile);

Json to_json(const ProfileSummary& summary);

}  // namespace lockstep::analysis
