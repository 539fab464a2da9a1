// The rules that say when a key has no effect. Each is one call of `unused.when`.
// tests/analysis/scenario/every_key.cpp finds the keys that lack a rule, and the rules that are untrue.
#pragma once

#include <fmt/core.h>

#include <set>
#include <string>
#include <utility>

#include "analysis/scenario/chosen_keys.hpp"

namespace lockstep::analysis {

class UnusedKeys {
 public:
  explicit UnusedKeys(ChosenKeys chosen) : chosen_(std::move(chosen)) {}

  /// If `applies`, warns of each chosen key that matches one of the patterns. A key keeps its first reason.
  void when(bool applies, std::initializer_list<std::string> patterns, const std::string& reason) {
    for (const std::string& pattern : patterns) {
      for (const std::string& key : applies ? chosen_.under(pattern) : std::vector<std::string>{}) {
        if (warned_.insert(key).second) {
          warnings_.push_back(fmt::format("{} has no effect: {}", key, reason));
        }
      }
    }
  }

  const Warnings& warnings() const { return warnings_; }

 private:
  ChosenKeys chosen_;
  std::set<std::string> warned_;
  Warnings warnings_;
};

/// The scenario must have training or inference.
void add_workload_rules(const Scenario& scenario, UnusedKeys& unused);
void add_machine_rules(const Scenario& scenario, UnusedKeys& unused);

}  // namespace lockstep::analysis
