// From a scenario to its result.
#pragma once

#include <optional>

#include "analysis/inference/inference_result.hpp"
#include "analysis/jobs/jobs.hpp"
#include "analysis/load/load_result.hpp"
#include "analysis/scenario/scenario.hpp"
#include "analysis/step/collective.hpp"
#include "analysis/step/step.hpp"
#include "analysis/whole_run/whole_run.hpp"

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
  /// For a scenario with `collective`. `step` then holds its replay.
  std::optional<CollectiveResult> collective;
  /// For a replayed profile: how long it really took.
  std::optional<Seconds> measured;
  std::optional<JobsResult> jobs;
  /// With inference.load, in place of `inference`.
  std::optional<LoadResult> serving;

  /// What the diagnosis and the table of links are about: the step, a served batch, a server's typical
  /// passes, or all jobs together.
  const Step& replayed() const {
    return jobs ? jobs->all : inference ? inference->total : serving ? serving->typical_passes : *step;
  }
};

RunResult run(const Scenario& scenario, const sim::ReplayOptions& given = {});

/// Replays a trace on the scenario's cluster.
RunResult run(const Scenario& scenario, const workloads::Trace& trace,
              const sim::ReplayOptions& options = {});

Json to_json(const RunResult& result);

/// What results write under the key "approximation".
const char* approximation_name(bool approximate);
/// Whether that key of `figures` says that they were approximated.
bool names_an_approximation(const Json& figures);

}  // namespace lockstep::analysis
