// A scenario with its presets expanded, its defaults filled in, and every key checked.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "analysis/scenario/source.hpp"
#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "platforms/cluster.hpp"
#include "platforms/degraded.hpp"
#include "platforms/software.hpp"
#include "sim/collectives/forced.hpp"
#include "sim/machine/placement.hpp"
#include "sim/whole_run/checkpoint.hpp"
#include "sim/whole_run/failures.hpp"
#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/serving/inference.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::analysis {

/// Of scenarios and of results.
constexpr int format_version = 1;

/// One collective alone on all of the job's GPUs, as nccl-tests runs it.
struct CollectiveRun {
  workloads::CollectiveKind kind = workloads::CollectiveKind::AllReduce;
  Bytes bytes;
  sim::Algorithm algorithm = sim::Algorithm::Auto;
  /// Not a key. If there are any, each of these groups of ranks runs it apart, and all at once.
  std::vector<std::vector<int>> groups;
};

struct Scenario;

/// A section that is read later, as part of a job's own scenario.
struct Verbatim {
  std::string json;
};

/// One of several jobs on a machine.
struct JobSpec {
  std::string name;
  int gpus = 0;
  std::optional<std::variant<platforms::Placement, std::vector<int>>> placement;
  std::optional<std::string> nodelist;
  std::optional<int> segment_gpus;
  int priority = 0;
  std::optional<Verbatim> model;
  std::optional<Verbatim> plan;
  std::optional<Verbatim> software;
  std::optional<Verbatim> training;
  std::optional<std::string> trace;
  std::optional<CollectiveRun> collective;

  // Resolving fills in these two.
  /// The job as it would run alone on the same nodes.
  std::shared_ptr<const Scenario> scenario;
  sim::Allocation allocation;
};

struct Scenario {
  int version = format_version;
  std::optional<std::string> description;
  std::optional<workloads::Model> model;
  platforms::Cluster cluster;
  platforms::Software software;
  workloads::Plan plan;
  std::optional<workloads::Training> training;
  std::optional<workloads::Inference> inference;
  platforms::Degraded degraded;
  std::optional<sim::Failures> failures;
  std::optional<sim::Checkpoint> checkpoint;
  std::optional<Seconds> deadline;
  int trials = 0;
  std::int64_t seed = 0;

  /// What resolving it changed or noticed.
  Warnings warnings;

  sim::ForcedAlgorithms algorithms;
  /// It takes the place of training and inference.
  std::optional<CollectiveRun> collective;
  /// It was resolved with Needs::Cluster, so its plan may be incomplete or impossible.
  bool workload_unchecked = false;
  std::optional<bool> exact;
  /// With these, `cluster` is the whole machine, and the scenario has no model or training of its own.
  std::optional<std::vector<JobSpec>> jobs;
};

void describe(Keys& keys, CollectiveRun& collective);
void describe(Keys& keys, JobSpec& job);
void describe(Keys& keys, Scenario& scenario);

enum class Needs {
  /// Only the cluster: a workload's keys are read, but not checked against it.
  Cluster,
  /// A collective, or a model with training or inference.
  Workload,
};

/// Throws an InputError that lists all of the scenario's problems.
Scenario resolve(const ScenarioSource& source, Needs needs = Needs::Workload);

/// Throws an InputError unless the scenario has training or inference, and was resolved for it.
void require_workload(const Scenario& scenario);

/// Throws an InputError if the scenario has several jobs. `work` is what needs a single one, such as "a
/// search".
void require_one_job(const Scenario& scenario, const std::string& work);

/// Itself a valid scenario, which gives the same result.
Json to_json(const Scenario& scenario);

}  // namespace lockstep::analysis
