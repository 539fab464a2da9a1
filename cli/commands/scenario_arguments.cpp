#include "cli/commands/scenario_arguments.hpp"

namespace lockstep::cli {

void ScenarioArguments::declare(Arguments& arguments, const std::string& name) {
  arguments.required(name, file, "A scenario's JSON file; `lockstep schema --text` lists the keys");
  arguments.repeated("--set", settings, "KEY=VALUE: change a key of the scenario, such as plan.tp=4");
  arguments.flag("--json", json, "Print the result as one JSON object");
}

analysis::ScenarioSource ScenarioArguments::source() const {
  auto scenario = analysis::ScenarioSource::from_file(file);
  for (const std::string& setting : settings) {
    scenario.set(setting);
  }
  return scenario;
}

}  // namespace lockstep::cli
