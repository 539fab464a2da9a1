#include "analysis/scenario/schema.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/scenario/presets.hpp"
#include "analysis/scenario/scenario.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

Json plain_schema() {
  Scenario scenario;
  Keys keys;
  describe(keys, scenario);
  Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "Lockstep scenario"}};
  keys.write_schema(schema);
  return schema;
}

/// An object that starts from a preset may leave out anything.
void drop_requirements(Json& schema) {
  schema.erase("required");
  if (schema.contains("properties")) {
    for (Json& property : schema["properties"]) {
      drop_requirements(property);
    }
  }
}

void allow_presets(Json& schema, const Presets& presets) {
  const Json name = {{"type", "string"}, {"examples", presets.names()}};
  Json object = schema;
  object.erase("description");
  drop_requirements(object);
  object["properties"]["preset"] = name;
  object["properties"]["preset"]["description"] = "The preset or file that this starts from";
  schema = {{"description", schema["description"]}, {"anyOf", {name, object}}};
}

std::string type_text(const Json& schema) {
  std::vector<std::string> alternatives;
  for (const Json& word : schema.value("enum", Json::array())) {
    alternatives.push_back(fmt::format("`{}`", word.get<std::string>()));
  }
  for (const Json& alternative : schema.value("anyOf", Json::array())) {
    alternatives.push_back(type_text(alternative));
  }
  if (schema.contains("items")) {
    return "list of " + type_text(schema["items"]);
  }
  return alternatives.empty() ? schema.value("title", schema.value("type", "")) : join(alternatives);
}

/// The object that a key holds, directly, in a list or as one of its forms; or null.
const Json* object_inside(const Json& schema) {
  if (schema.contains("items") || schema.contains("anyOf")) {
    return object_inside(schema.contains("items") ? schema["items"] : schema["anyOf"].back());
  }
  return schema.contains("properties") ? &schema : nullptr;
}

/// `shown` keeps an object that several keys share, such as values by generation, from being repeated.
void add_tables(const Json& object, const std::string& key, std::vector<Json>& shown, std::string& text) {
  const Json& properties = object["properties"];
  Json signature = Json::array();
  for (const auto& member : properties.items()) {
    signature.push_back({member.key(), member.value()["description"]});
  }
  if (std::find(shown.begin(), shown.end(), signature) != shown.end()) {
    return;
  }
  shown.push_back(signature);
  text += fmt::format("\n## {}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n",
                      key.empty() ? "Top level" : "`" + key + "`");
  const Json required = object.value("required", Json::array());
  for (const auto& member : properties.items()) {
    const Json& schema = member.value();
    const bool is_required = std::find(required.begin(), required.end(), member.key()) != required.end();
    const std::string usual = schema.contains("default") ? "`" + schema["default"].dump() + "`" : "";
    text += fmt::format("| `{}` | {} | {} | {} |\n", member.key(), type_text(schema),
                        is_required ? "required" : usual, schema["description"].get<std::string>());
  }
  for (const auto& member : properties.items()) {
    if (const Json* inner = object_inside(member.value())) {
      add_tables(*inner, key.empty() ? member.key() : key + "." + member.key(), shown, text);
    }
  }
}

}  // namespace

Json scenario_schema() {
  Json schema = plain_schema();
  // Inner keys first, while the way to them is still plain.
  for (auto each = preset_keys().rbegin(); each != preset_keys().rend(); ++each) {
    const Json::json_pointer pointer("/properties/" + join(split(each->key, '.'), "/properties/"));
    allow_presets(schema[pointer], each->kind.presets);
  }
  schema["properties"]["$schema"] = {{"description", "Where editors find this schema"}, {"type", "string"}};
  return schema;
}

std::string key_reference() {
  std::string text =
      "# Scenario keys\n\nThis page is the output of `lockstep schema --text`. A key with no default is "
      "optional;"
      " its meaning says what\nits absence stands for.\n";
  std::vector<Json> shown;
  add_tables(plain_schema(), "", shown, text);
  return text;
}

}  // namespace lockstep::analysis
