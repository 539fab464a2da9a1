// What the PyTorch profiler recorded of a job's GPUs, without all that it recorded of the hosts.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/progress.hpp"
#include "common/units.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads::profiler {

/// Of the kernels, copies and launches of all ranks. Each takes about 40 bytes of memory.
constexpr double most_records = 2e7;
/// Of one file, after decompression.
constexpr double most_file_bytes = 32e9;

struct Interval {
  Seconds start;
  Seconds end;

  Seconds length() const { return end - start; }
};

/// Something that occupied a stream of the GPU.
struct Activity : Interval {
  enum class Kind : std::uint8_t { Compute, Communication, Copy };

  /// When the host launched it; or its start, if that was not recorded.
  Seconds launch;
  /// Indices into RankProfile::names and, for communication, RankProfile::calls.
  int name = 0;
  int call = -1;
  /// Streams are numbered from 0, in the order of the profiler's numbers.
  std::uint16_t stream = 0;
  Kind kind = Kind::Compute;
};

/// What is known of the collective that an NCCL kernel ran.
struct Call {
  /// Nothing for a kernel that nothing describes, or a send or a receive that names no peer.
  std::optional<CollectiveKind> kind;
  /// As Collective::bytes.
  std::optional<Bytes> bytes;
  /// PyTorch's name for its process group, or empty.
  std::string group;
  /// Empty if they are not known.
  std::vector<int> ranks;
  /// It is a broadcast from the first of two ranks, in name only.
  bool is_send = false;

  auto operator<=>(const Call&) const = default;
};

struct RankProfile {
  std::string file;
  int rank = 0;
  int world_size = 1;
  std::string gpu;
  /// The date from which its times count, by its host's clock.
  long double epoch_s = 0;

  /// In the order of their starts. There is at least one.
  std::deque<Activity> activities;
  std::vector<std::string> names;
  std::vector<Call> calls;
  /// The host's ProfilerStep spans.
  std::vector<Interval> steps;
  /// When the host waited for the GPU, in the order of their starts.
  std::vector<Interval> syncs;
  /// When the GPU finished what the host had launched before the profiler started, if the trace has such
  /// work.
  std::optional<Seconds> backlog_end;

  /// From the start of its first activity to the end of its last.
  Interval span() const;
};

struct Profile {
  /// In the order of their ranks, of which any may be missing.
  std::vector<RankProfile> ranks;
  int world_size = 1;
};

/// Whether the path is a profiler's trace, gzipped or not, or a folder with one.
bool holds_profile(const std::string& path);

/// Streams the files. `progress` is told the fraction read. Throws InputError with the file and the line.
Profile read_profile(const std::string& path, const Progress& progress = {});

}  // namespace lockstep::workloads::profiler
