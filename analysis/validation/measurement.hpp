// Something that was measured on real hardware, with the scenario that should reproduce it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"
#include "common/units.hpp"
#include "sim/collectives/algorithm.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::analysis {

/// Spelled as in tables. Values are held in seconds, bytes and tokens a second, whatever the spelling.
/// An outcome is 1 for a run that ran, and 0 for one that ran out of memory.
enum class Metric {
  StepTime,
  PeakMemory,
  CollectiveTime,
  FirstToken,
  TimePerToken,
  TokensPerGpu,
  Slowdown,
  ReservedMemory,
  Outcome,
  DispatchTime,
  // Under load. The two times are means over the requests.
  ServedTokens,
  ServedFirstToken,
  ServedTimePerToken
};
constexpr auto names(Metric) {
  return std::array{"step_s",        "peak_mem_gib",        "time_us",
                    "ttft_ms",       "time_per_token_ms",   "output_tokens_per_s_per_gpu",
                    "slowdown_mean", "peak_bytes",          "outcome",
                    "time_s",        "output_tokens_per_s", "ttft_s",
                    "tpot_s"};
}

inline constexpr std::array served_metrics = {Metric::ServedTokens, Metric::ServedFirstToken,
                                              Metric::ServedTimePerToken};

constexpr bool is_throughput(Metric metric) {
  return metric == Metric::TokensPerGpu || metric == Metric::ServedTokens;
}

/// Sends that start together, as a packet-level simulator ran them.
struct ContentionRun {
  /// Each is a sender and its receiver.
  std::vector<std::vector<int>> flows;
  /// Those whose ends count.
  std::vector<std::vector<int>> timed;
  Bytes bytes;
  /// Part of every flow's time, since it ends with its last acknowledgement.
  Seconds round_trip;
  std::string pattern;
};

/// One dispatch or combine of tokens, alone on all of the scenario's GPUs.
struct DispatchRun {
  workloads::TokenRouting routing;
  /// NCCL's all-to-all ran in place of the routing's library.
  bool plain = false;
  /// Of one copy of a token.
  Bytes copy;
  /// What the library does before and after its kernel was timed too.
  bool whole_call = false;
};

struct Measurement {
  /// "runs.csv, line 7"
  std::string place;
  std::string id;
  /// Who measured it.
  std::string source;
  /// "A" if the source states every setting that matters.
  std::string grade;
  Scenario scenario;
  /// With Metric::CollectiveTime.
  std::optional<CollectiveRun> collective;
  Metric metric = Metric::StepTime;
  double value = 0;
  /// With Metric::Slowdown.
  std::optional<ContentionRun> contention;
  /// With Metric::DispatchTime.
  std::optional<DispatchRun> dispatch;
  /// The table that reports it, if that is not its metric's.
  std::optional<std::string> table;
};

/// What fills in, and what overrides, the keys that a table or a log gives.
struct Surroundings {
  ScenarioSource base;
  /// KEY=VALUE, applied last.
  std::vector<std::string> settings;
};

/// With no base scenario: every row must be complete.
Surroundings no_surroundings();

/// Applies the settings and resolves. Throws an InputError that names `place`.
Scenario resolve_measured(ScenarioSource source, const Surroundings& surroundings, Needs needs,
                          const std::string& place);

}  // namespace lockstep::analysis
