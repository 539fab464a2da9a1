#include "analysis/validation/measurement.hpp"

#include <nlohmann/json.hpp>

namespace lockstep::analysis {

Surroundings no_surroundings() {
  return {ScenarioSource(Json::object(), "", "."), {}};
}

Scenario resolve_measured(ScenarioSource source, const Surroundings& surroundings, Needs needs,
                          const std::string& place) {
  for (const std::string& setting : surroundings.settings) {
    source.set(setting);
  }
  return resolve(ScenarioSource(source.document(), place, source.folder()), needs);
}

}  // namespace lockstep::analysis
