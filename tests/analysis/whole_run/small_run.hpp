// A whole run that is quick to simulate.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "analysis/run.hpp"

namespace lockstep::analysis {

/// Llama 3.1 8B has 8,030,261,248 parameters, each saved in 2 + 12 bytes.
constexpr double state_bytes = 8'030'261'248.0 * 14;

/// About 200 days on four nodes.
inline RunResult run_with(const std::vector<std::string>& settings) {
  ScenarioSource source(parse_json(R"({
    "model": "llama3.1-8b",
    "cluster": {"gpu": "h100-sxm", "gpus": 32, "price_per_gpu_hour": 2},
    "software": "ideal",
    "plan": {"tp": 8},
    "training": {"global_batch": 8, "seq_len": 4096, "tokens": 1e13},
    "trials": 40
  })",
                                   "test"),
                        "test", ".");
  for (const std::string& setting : settings) {
    source.set(setting);
  }
  return run(resolve(source));
}

inline Json whole_run_with(const std::vector<std::string>& settings) {
  return to_json(*run_with(settings).whole_run);
}

inline double at(const Json& json, const std::string& pointer) {
  return json.at(Json::json_pointer(pointer)).get<double>();
}

}  // namespace lockstep::analysis
