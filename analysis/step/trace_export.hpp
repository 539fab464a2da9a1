// A scenario's step, written as a trace that users can edit or give to another tool.
#pragma once

#include <string>

#include "analysis/scenario/scenario.hpp"
#include "common/progress.hpp"
#include "workloads/formats/trace_folder.hpp"

namespace lockstep::analysis {

struct TraceExport {
  workloads::TraceFormat format = workloads::TraceFormat::Native;
  int ranks = 0;
  int programs = 0;
  /// That all ranks issue.
  double operations = 0;
  Bytes size;
  Warnings warnings;
};

/// Creates `folder` if need be. `progress` is told the fraction written.
TraceExport export_trace(const Scenario& scenario, workloads::TraceFormat format, const std::string& folder,
                         const Progress& progress = {});

Json to_json(const TraceExport& exported);

}  // namespace lockstep::analysis
