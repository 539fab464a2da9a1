// From a scenario to its result: the library's front door.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/inference_result.hpp"
#include "analysis/scenario.hpp"
#include "analysis/step.hpp"
#include "analysis/whole_run.hpp"
#include "workloads/memory.hpp"

namespace lockstep::analysis {

struct RunResult {
  Scenario scenario;
  /// For training, or a replayed trace.
  std::optional<Step> step;
  /// For training.
  std::optional<Throughput> throughput;
  std::optional<MemoryFit> memory;
  /// With training.tokens.
  std::optional<WholeRun> whole_run;
  std::optional<InferenceResult> inference;
  Warnings warnings;
};

RunResult run(const Scenario& scenario, const sim::ReplayOptions& options = {});

Json to_json(const RunResult& result);

}  // namespace lockstep::analysis
