#include "analysis/scenario/unused_keys.hpp"

#include "analysis/scenario/unused_key_rules.hpp"

namespace lockstep::analysis {

Warnings unused_key_warnings(const Scenario& scenario, const ScenarioSource& expanded) {
  UnusedKeys unused(ChosenKeys(scenario, expanded));
  if (!scenario.collective) {
    add_workload_rules(scenario, unused);
  }
  add_machine_rules(scenario, unused);
  return unused.warnings();
}

}  // namespace lockstep::analysis
