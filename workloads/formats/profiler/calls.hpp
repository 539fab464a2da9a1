// Tells which collective an NCCL kernel ran. In recent releases of PyTorch the kernel's own event says. In
// older ones, only the host's annotation around its launch does, such as "nccl:all_reduce".
#pragma once

#include "workloads/formats/profiler/events.hpp"
#include "workloads/formats/profiler/profile.hpp"

namespace lockstep::workloads::profiler {

/// What one event says of a collective.
struct Description {
  std::optional<CollectiveKind> kind;
  /// Of this rank's input and output.
  std::optional<Bytes> input;
  std::optional<Bytes> output;
  std::string group;
  std::string group_ranks;
  std::optional<double> group_size;
  std::optional<double> destination;
  std::optional<double> source;

  auto operator<=>(const Description&) const = default;
};

/// Of a kernel or of an annotation.
Description description_in(const Event& event);

/// A collective that names no group is taken to run over all ranks.
Call call_of(const Description& description, const Heading& heading, int rank, int world_size);

}  // namespace lockstep::workloads::profiler
