#include "cli/commands/scenario_arguments.hpp"

#include <nlohmann/json.hpp>

namespace lockstep::cli {

void ScenarioArguments::declare(Arguments& arguments, const std::string& name, Presence presence) {
  const std::string help =
      "A scenario's JSON file, or - for standard input; `lockstep schema --text` lists the keys";
  presence == Presence::Required ? arguments.required(name, file, help)
                                 : arguments.optional(name, file, help);
  is_required = presence == Presence::Required;
  arguments.repeated("--set", settings, "KEY=VALUE: change a key of the scenario, such as plan.tp=4");
  arguments.flag("--json", json, "Print the result as one JSON object");
}

analysis::ScenarioSource ScenarioArguments::as_written() const {
  return file.empty() && !is_required ? analysis::ScenarioSource(Json::object(), "--set", ".")
                                      : analysis::ScenarioSource::from_file(file);
}

analysis::ScenarioSource ScenarioArguments::source() const {
  analysis::ScenarioSource scenario = as_written();
  for (const std::string& setting : settings) {
    scenario.set(setting);
  }
  return scenario;
}

}  // namespace lockstep::cli
