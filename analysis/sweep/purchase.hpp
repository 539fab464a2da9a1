// What makes a sweep a comparison of designs: the limits of the machine to buy, and the jobs that it serves.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/input/json.hpp"

namespace lockstep::analysis {

struct Workload {
  std::string name;
  /// In proportion to its share of the tokens.
  double weight = 1;
  /// JSON text: the sections of a scenario that describe a job.
  std::string job;
};

/// The sections that a workload takes from its own scenario.
inline const std::vector<std::string> job_sections = {"model", "plan", "training", "software"};

struct Purchase {
  std::optional<double> budget_usd;
  std::optional<double> power_mw;
  /// Beside the job of the sweep's own scenario, if that has one.
  std::vector<Workload> workloads;

  bool is_given() const { return budget_usd || power_mw || !workloads.empty(); }
};

// These throw an InputError without a place.

/// Reads "600e6", "$600M", "1.2B" or "600,000,000".
double parse_dollars(std::string_view text);
/// Reads "20", "20MW" or "500kW".
double parse_megawatts(std::string_view text);
/// Reads {"scenario": PATH or OBJECT, "name": ..., "weight": ...}. Paths are relative to `folder`.
Workload read_workload(const Json& entry, const std::string& folder);

/// In the form that `read_workload` reads.
Json to_json(const Workload& workload);

}  // namespace lockstep::analysis
