// The requests that reach a server, one after another.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/units.hpp"
#include "workloads/serving/inference.hpp"
#include "workloads/serving/requests.hpp"

namespace lockstep::workloads {

struct SentRequest : Request {
  /// From the start of the stream.
  Seconds time;
  /// A name for each whole segment at the start of its prompt. Two prompts that have a segment of the same
  /// name are equal up to the end of that segment.
  std::vector<std::uint64_t> segments;
};

struct RequestStream {
  /// In the order of their times.
  std::vector<SentRequest> requests;
  int segment_tokens = 1;
  /// If set, only so many are sent at the start, and each of the others when an earlier one is answered.
  std::optional<int> concurrency;

  /// Requests a second; nothing if all are sent at once.
  std::optional<double> rate() const;
};

/// For a load without a trace.
RequestStream draw_stream(const Inference& inference, std::uint64_t seed);

/// The same requests with their gaps scaled to `rate`, and repeated as often as it takes to make `count`.
/// Repeats share no segments with each other, but for one that begins every prompt. `stream` must have a
/// rate.
RequestStream paced(const RequestStream& stream, double rate, size_t count);

}  // namespace lockstep::workloads
