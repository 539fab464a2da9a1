// The stages of a search before it simulates: the cheap checks of its plans, and their lower bounds.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/search/search.hpp"

namespace lockstep::analysis {

/// With the plan as the user gave it, which need not be legal yet.
Scenario open_scenario(const ScenarioSource& source, Objective objective);
ScenarioSource source_of(const Sweep& sweep, const Candidate& candidate);

void resize(Scenario& scenario, const std::optional<JobSize>& size);
Score score_of_step(const Scenario& scenario, Seconds step);
void reject(Candidate& candidate, const TaskOutcome& outcome);

/// Resolves the plan, and gives it a verdict if it is illegal or too large. `open` is its point's scenario.
void screen(Candidate& candidate, Scenario open, const SearchOptions& options);

/// What `work` returned for the same `inputs` in an earlier search of the folder, or else what it returns
/// now.
std::string remembered(const SearchOptions& options, const std::string& inputs,
                       const std::function<std::string()>& work);

}  // namespace lockstep::analysis
