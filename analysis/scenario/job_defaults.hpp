// The keys at the top of a scenario that only give its `jobs` their defaults.
#pragma once

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// Only such a job takes a model, a plan and training.
inline bool trains(const JobSpec& job) {
  return !job.trace && !job.collective;
}

/// What is left describes the machine.
ScenarioSource without_job_defaults(ScenarioSource source);

/// A warning for each default that no job takes. The jobs must have their scenarios, but otherwise be as the
/// user wrote them.
Warnings untaken_defaults(const Scenario& machine, const ScenarioSource& source);

}  // namespace lockstep::analysis
