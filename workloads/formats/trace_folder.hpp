// A trace on disk, in whichever format.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "common/errors.hpp"
#include "common/progress.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

enum class TraceFormat { Native, Chakra };
constexpr auto names(TraceFormat) {
  return std::array{"native", "chakra"};
}

struct LoadedTrace {
  Trace trace;
  TraceFormat format = TraceFormat::Native;
  Warnings warnings;
  /// Set for a trace of the PyTorch profiler, whose `format` means nothing: how long it really took.
  std::optional<Seconds> measured;
};

/// `path` is a folder that holds one trace, or a file of the trace. The trace has passed `check`.
/// `progress` is told the fraction of the files read.
LoadedTrace read_trace(const std::string& path, const Progress& progress = {});

}  // namespace lockstep::workloads
