#include "analysis/scenario/key_changes.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "analysis/run.hpp"
#include "analysis/scenario/schema.hpp"
#include "common/text.hpp"

namespace lockstep::test {

namespace {

using analysis::ScenarioSource;

/// A scenario that ran.
struct Ran {
  ScenarioSource source;
  Json scenario;
  Warnings warnings;
  /// The result, without the two above.
  std::string figures;

  Json value_of(const std::string& key) const {
    const Json::json_pointer place("/" + join(split(key, '.'), "/"));
    return scenario.contains(place) ? scenario[place] : Json();
  }
};

Ran run_source(const ScenarioSource& source) {
  Json result = to_json(analysis::run(analysis::resolve(source)));
  Ran ran{source, std::move(result["scenario"]), result["warnings"].get<Warnings>(), ""};
  result.erase("scenario");
  result.erase("warnings");
  // Hardware has its price whether or not the job uses it.
  result.erase("capital");
  ran.figures = json_text(result);
  return ran;
}

/// Nothing if the change is refused.
std::optional<Ran> run_changed(const Ran& before, const Settings& settings) {
  ScenarioSource source = before.source;
  for (const std::string& setting : settings) {
    source.set(setting);
  }
  try {
    return run_source(source);
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const RunError&) {
    return std::nullopt;
  }
}

/// Mild changes come first, since they are the quickest to simulate. The drastic ones make a limit bind.
std::vector<double> scaled(double current, const std::vector<double>& if_unset) {
  return current > 0 ? std::vector{current * 2, current / 2, current / 1000, current * 1000} : if_unset;
}

template <class Quantity>
std::vector<Json> quantities(const Json& current, Quantity (*parse)(std::string_view),
                             const std::vector<double>& if_unset) {
  const bool is_set = current.is_string() && current != "auto";
  std::vector<Json> values;
  for (const double value : scaled(is_set ? parse(current.get<std::string>()).value : 0, if_unset)) {
    values.emplace_back(exact(Quantity{value}));
  }
  return values;
}

std::vector<Json> numbers(const Json& schema, const Json& current) {
  const bool whole = schema["type"] == "integer";
  std::vector<Json> values;
  for (double value : scaled(current.is_number() ? current.get<double>() : 0, {0.5, 2, 0, 64})) {
    value = std::clamp(value, schema["minimum"].get<double>(), schema.value("maximum", 1e18));
    values.push_back(whole ? Json(static_cast<std::int64_t>(value)) : Json(value));
  }
  return values;
}

class KeyWalk {
 public:
  KeyWalk(const KeyRules& rules, KeyFindings& findings) : rules_(rules), findings_(findings) {}

  void visit(const Ran& base, const std::string& key, const Json& schema) {
    if (rules_.exempt.contains(key)) {
      return;
    }
    const auto settings = rules_.preparations.find(key);
    const std::optional<Ran> prepared =
        settings != rules_.preparations.end() ? run_changed(base, settings->second) : std::nullopt;
    visit_form(prepared ? *prepared : base, key, schema);
  }

 private:
  void visit_form(const Ran& base, const std::string& key, const Json& schema) {
    if (schema.contains("examples")) {
      return;  // Only the name of a preset has examples, and it stands for the keys beside it.
    }
    if (schema.contains("anyOf")) {
      for (const Json& form : schema["anyOf"]) {
        visit_form(base, key, form);
      }
    } else if (schema.contains("properties")) {
      visit_object(base, key, schema);
    } else if (schema.contains("items") && schema["items"].contains("properties")) {
      visit_object(base, key + ".0", schema["items"]);
    } else if (schema.contains("enum") && listed_values(key, schema).empty()) {
      for (const Json& choice : schema["enum"]) {
        try_values(base, key, {choice});
      }
    } else {
      try_values(base, key, values_for(key, schema, base.value_of(key)));
    }
  }

  /// Those of the table's values for the key that have this form.
  std::vector<Json> listed_values(const std::string& key, const Json& schema) const {
    std::vector<Json> values;
    if (const auto listed = rules_.values.find(key); listed != rules_.values.end()) {
      std::ranges::transform(listed->second, std::back_inserter(values), analysis::parse_value);
    }
    std::erase_if(values, [&](const Json& value) {
      return value.is_object() != schema.contains("properties") ||
             value.is_array() != schema.contains("items");
    });
    return values;
  }

  std::vector<Json> values_for(const std::string& key, const Json& schema, const Json& current) const {
    const std::string type = schema.value("title", schema.value("type", ""));
    std::vector<Json> values = listed_values(key, schema);
    if (!values.empty()) {
      return values;
    }
    if (schema.contains("enum") || schema.contains("anyOf")) {
      return schema.contains("enum") ? schema["enum"].get<std::vector<Json>>()
                                     : values_for(key, schema["anyOf"].front(), current);
    }
    if (type == "object") {
      return objects_for(key, schema);
    }
    if (type == "array") {
      for (const Json& item : values_for(key + ".0", schema["items"], {})) {
        values.push_back(Json::array({item}));
      }
      return values;
    }
    return plain_values(type, schema, current);
  }

  /// Objects with just the required keys. The n-th has the n-th value of each.
  std::vector<Json> objects_for(const std::string& key, const Json& schema) const {
    std::vector<Json> objects = {Json::object()};
    for (const std::string& name : schema.value("required", std::vector<std::string>{})) {
      const std::vector<Json> values = values_for(key + "." + name, schema["properties"][name], {});
      objects.resize(std::max(objects.size(), values.size()), Json(objects.back()));
      for (size_t index = 0; index < objects.size(); ++index) {
        objects[index][name] = values[std::min(index, values.size() - 1)];
      }
    }
    return objects;
  }

  static std::vector<Json> plain_values(const std::string& type, const Json& schema, const Json& current) {
    if (type == "boolean") {
      return {true, false};
    }
    if (type == "time") {
      return quantities(current, parse_seconds, {600, 1e-3, 1e5});
    }
    if (type == "size") {
      return quantities(current, parse_bytes, {1e3, 1e12});
    }
    if (type == "rate") {
      return quantities(current, parse_rate, {1e8, 1e13});
    }
    return type == "string" ? std::vector<Json>{"changed"} : numbers(schema, current);
  }

  void visit_object(const Ran& base, const std::string& key, const Json& schema) {
    std::optional<Ran> with_object;
    if (!key.empty() && !base.value_of(key).is_object()) {
      const std::vector<Json> objects = values_for(key, schema, {});
      // An empty object asks for nothing, so it need not change anything.
      with_object =
          objects.front().empty() ? run_changed(base, {key + "={}"}) : try_values(base, key, objects);
      if (!with_object || warns_anew(base, *with_object, key)) {
        return;
      }
    }
    for (const auto& member : schema["properties"].items()) {
      visit(with_object ? *with_object : base, key.empty() ? member.key() : key + "." + member.key(),
            member.value());
    }
  }

  static bool warns_anew(const Ran& before, const Ran& after, const std::string& key) {
    const std::string name = key.ends_with(".0") ? key.substr(0, key.size() - 2) : key;
    return std::ranges::any_of(after.warnings, [&](const std::string& warning) {
      return warning.find(name) != std::string::npos && std::ranges::count(before.warnings, warning) == 0;
    });
  }

  /// Returns the first change that makes a difference or draws a warning.
  std::optional<Ran> try_values(const Ran& base, const std::string& key, const std::vector<Json>& values) {
    std::vector<std::string> silent;
    for (const Json& value : values) {
      if (value == base.value_of(key)) {
        continue;
      }
      findings_.tried.insert(key);
      std::optional<Ran> changed = run_changed(base, {key + "=" + value.dump()});
      if (!changed) {
        continue;
      }
      findings_.accepted.insert(key);
      const bool differs = changed->figures != base.figures;
      for (const std::string& warning : changed->warnings) {
        if (differs && warning.starts_with(key + " has no effect:")) {
          findings_.untrue.push_back(base.source.name() + ": " + warning);
        }
      }
      if (differs || warns_anew(base, *changed, key)) {
        return changed;
      }
      silent.push_back(brief(value));
    }
    if (!silent.empty()) {
      findings_.ignored.push_back(base.source.name() + ": " + key + " = " + join(silent));
    }
    return std::nullopt;
  }

  const KeyRules& rules_;
  KeyFindings& findings_;
};

}  // namespace

void change_every_key(const ScenarioSource& base, const KeyRules& rules, KeyFindings& findings) {
  KeyWalk(rules, findings).visit(run_source(base), "", analysis::scenario_schema());
}

}  // namespace lockstep::test
