// Finds the kernels of different ranks that ran one collective together.
#pragma once

#include <vector>

#include "workloads/formats/profiler/profile.hpp"

namespace lockstep::workloads::profiler {

struct Attendance {
  /// Indices into Profile::ranks, and into that rank's activities.
  int profile = 0;
  int activity = 0;
};

/// One collective, with those of its kernels that were recorded.
struct Meeting {
  CollectiveKind kind{};
  /// The most of any rank. Nothing if no event tells.
  std::optional<Bytes> bytes;
  std::vector<Attendance> kernels;
  /// The time of the rank that came last, and so waited for none of the others.
  Seconds shortest;
  /// An index into Profile::ranks.
  int last_to_come = 0;
};

struct ProcessGroup {
  std::vector<int> ranks;
  /// No event names it, so it was taken to have all ranks.
  bool is_assumed = false;
  /// In their order.
  std::vector<Meeting> meetings;
  /// Its meetings are sends from its first rank to its second.
  bool is_pair = false;
};

/// Collectives match by their order in a group. Where ranks recorded different ones, they match by their
/// times.
std::vector<ProcessGroup> process_groups(const Profile& profile);

/// For each of Profile::ranks, what to add to its times to get those of one clock, which starts with the
/// first activity of all. Hosts' clocks differ, but the kernels of a collective end together.
std::vector<Seconds> clock_offsets(const Profile& profile, const std::vector<ProcessGroup>& groups);

}  // namespace lockstep::workloads::profiler
