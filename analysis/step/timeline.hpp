// A replayed step in Chrome's trace-event format, which ui.perfetto.dev and chrome://tracing open.
// Each rank is a process, with a lane for its passes, and lanes of compute and of communication by stream.
#pragma once

#include <string>
#include <vector>

#include "sim/replay/replay.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::analysis {

/// About 25 MB of JSON, which a browser opens in seconds.
constexpr size_t most_timeline_slices = 200'000;

/// The first rank that runs each program: in a generated trace, one of each pipeline stage. A trace whose
/// ranks all differ gives only its first few.
std::vector<int> typical_ranks(const workloads::Trace& trace);

/// Reads a list such as "0-7,77". Throws InputError, also for more ranks than a viewer can show.
std::vector<int> parse_timeline_ranks(const std::string& text);

/// `spans` point into `trace`. If there are more than `most_slices`, short neighbours in a lane are merged.
std::string timeline_text(const workloads::Trace& trace, const std::vector<sim::Span>& spans,
                          size_t most_slices = most_timeline_slices);

/// The file around events that are each a JSON object.
std::string timeline_document(const std::vector<std::string>& events);

}  // namespace lockstep::analysis
