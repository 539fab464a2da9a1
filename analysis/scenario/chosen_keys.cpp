#include "analysis/scenario/chosen_keys.hpp"

#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "analysis/scenario/presets.hpp"
#include "common/input/keys.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

Json::json_pointer pointer_to(const std::string& key) {
  return Json::json_pointer("/" + join(split(key, '.'), "/"));
}

/// A model, GPU or profile with a name of its own is the user's own preset. Like a built-in one, it describes
/// a product in full, whichever part of it a job uses.
bool describes_a_product(const std::string& key) {
  return key == "model" || key == "cluster.gpu" || key == "software";
}

Json usual_values(const Json& resolved) {
  Json document = {{"cluster", Json::object()}};
  for (const PresetKey& section : preset_keys()) {
    const Json::json_pointer place = pointer_to(section.key);
    if (!resolved.contains(place / "name")) {
      continue;
    }
    const auto name = resolved[place / "name"].get<std::string>();
    if (section.kind.presets.find(name)) {
      document[place] = {{"preset", name}};
    } else if (describes_a_product(section.key)) {
      document[place] = resolved[place];
    }
  }
  // Required keys are missing, which leaves them zero.
  Problems ignored;
  expand_presets(document, "", ignored);
  Scenario usual;
  Keys keys;
  describe(keys, usual);
  keys.read(document, "", ignored);
  return to_json(usual);
}

/// Adds the keys that match the rest of a pattern. A list counts as one key, unless the pattern enters it.
void add_matching_keys(const Json& value, const std::string& key, std::span<const std::string> pattern,
                       std::vector<std::string>& keys) {
  if (pattern.empty() && !value.is_object()) {
    keys.push_back(key);
  } else if (value.is_structured()) {
    for (const auto& member : value.items()) {
      if (pattern.empty() || pattern.front() == "*" || pattern.front() == member.key()) {
        add_matching_keys(member.value(), key.empty() ? member.key() : key + "." + member.key(),
                          pattern.subspan(pattern.empty() ? 0 : 1), keys);
      }
    }
  }
}

}  // namespace

ChosenKeys::ChosenKeys(const Scenario& scenario, ScenarioSource expanded)
    : expanded_(std::move(expanded)),
      resolved_(std::make_shared<const Json>(to_json(scenario))),
      usual_(std::make_shared<const Json>(usual_values(*resolved_))) {}

std::vector<std::string> ChosenKeys::under(const std::string& pattern) const {
  std::vector<std::string> keys;
  add_matching_keys(*resolved_, "", split(pattern, '.'), keys);
  std::erase_if(keys, [&](const std::string& key) { return !is_chosen(key); });
  return keys;
}

bool ChosenKeys::is_chosen(const std::string& key) const {
  const Json::json_pointer place = pointer_to(key);
  const Json& value = (*resolved_)[place];
  if (usual_->contains(place)) {
    return (*usual_)[place] != value;
  }
  if (!expanded_.has(key)) {
    return false;
  }
  // The value may follow from other keys, as a cluster's NICs follow from its GPU.
  Json without = *resolved_;
  without[place] = nullptr;
  try {
    const Json otherwise = to_json(resolve(ScenarioSource(without, "", ""), Needs::Cluster));
    return !otherwise.contains(place) || otherwise[place] != value;
  } catch (const InputError&) {
    return true;
  }
}

}  // namespace lockstep::analysis
