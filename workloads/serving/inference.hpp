// What a model is asked to serve: the `inference` keys of a scenario.
#pragma once

#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/kernel.hpp"
#include "workloads/serving/load.hpp"

namespace lockstep::workloads {

struct Model;
struct Plan;

/// Log-normal, by `median` and `sigma`; a histogram, by `values` and `weights`; or uniform, by `min` and
/// `max`.
struct LengthDistribution {
  std::optional<double> median;
  std::optional<double> sigma;
  std::optional<std::vector<int>> values;
  std::optional<std::vector<double>> weights;
  std::optional<int> max;
  std::optional<int> min;

  bool operator==(const LengthDistribution&) const = default;
};

/// In tokens.
using Length = std::variant<int, LengthDistribution>;

enum class LargestBatch { Max };
constexpr auto names(LargestBatch) {
  return std::array{"max"};
}

struct Inference {
  /// Both are 0 if a trace gives the lengths.
  Length input_tokens;
  Length output_tokens;
  std::variant<LargestBatch, int> batch;
  Precision precision = Precision::Bf16;
  std::optional<Precision> kv_precision;
  bool offload = false;
  int prefill_tokens = 0;

  /// Without it, each replica serves one fixed batch.
  std::optional<RequestLoad> load;
  SchedulerSettings scheduler;
  Balancing router = Balancing::LeastLoaded;
  std::optional<PrefillPool> prefill;
  std::optional<LatencyTargets> targets;
};

void describe(Keys& keys, LengthDistribution& distribution);
void describe(Keys& keys, Inference& inference);

/// The plan of the prefill replicas, not yet resolved. `inference` must have `prefill`.
Plan prefill_plan(const Inference& inference, Plan plan);

/// The part of `check` that does not depend on the model or the plan.
void check_requests(const Inference& inference, Problems& problems);
void check(const Inference& inference, const Model& model, const Plan& plan, Problems& problems,
           Warnings& warnings);

}  // namespace lockstep::workloads
