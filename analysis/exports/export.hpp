// A scenario's model and plan in the words of a framework, so that it can be launched.
#pragma once

#include <array>
#include <string>

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

enum class ExportTarget { Megatron, Torchtitan };
constexpr auto names(ExportTarget) {
  return std::array{"megatron", "torchtitan"};
}

struct ExportedJob {
  /// A shell script for Megatron-LM, or TOML for torchtitan.
  std::string text;
  /// They name each setting in which the launched job will differ from the scenario.
  Warnings warnings;
};

/// Throws an InputError for a job that the framework would refuse, or a model that it cannot be told.
ExportedJob export_job(const Scenario& scenario, ExportTarget target);

}  // namespace lockstep::analysis
