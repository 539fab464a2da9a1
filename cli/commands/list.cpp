#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/scenario/presets.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console/output.hpp"

namespace lockstep::cli {

namespace {

/// For each key that takes presets, their names and descriptions.
Json all_presets() {
  Json all;
  for (const analysis::PresetKey& each : analysis::preset_keys()) {
    Json& presets = all[each.key] = Json::array();
    for (const std::string& name : each.kind.presets.names()) {
      const Json preset = expand_preset(name, each.kind, ".");
      presets.push_back({{"name", name}, {"description", preset.value("description", "")}});
    }
  }
  return all;
}

std::string listing(const Json& all) {
  std::string text;
  for (const auto& kind : all.items()) {
    std::vector<std::vector<std::string>> rows;
    for (const Json& preset : kind.value()) {
      rows.push_back({preset["name"].get<std::string>(), preset["description"].get<std::string>()});
    }
    text += (text.empty() ? "" : "\n") + kind.key() + "\n" + columns(rows, "ll");
  }
  return text;
}

}  // namespace

Action list_command(Arguments& arguments) {
  const auto json = std::make_shared<bool>();
  arguments.flag("--json", *json, "Print the presets as one JSON object");
  return [=] { *json ? print_json(all_presets()) : print(listing(all_presets())); };
}

}  // namespace lockstep::cli
