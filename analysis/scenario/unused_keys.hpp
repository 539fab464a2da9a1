// Warnings about keys that the user chose, but that nothing in this scenario reads.
#pragma once

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// One "KEY has no effect: REASON" for each. The scenario must be valid, with a model and a job.
/// `expanded` is what it was read from, with its presets expanded.
Warnings unused_key_warnings(const Scenario& scenario, const ScenarioSource& expanded);

}  // namespace lockstep::analysis
