#include "analysis/sweep/sweep_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/scenario/document.hpp"
#include "analysis/scenario/scenario.hpp"
#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

namespace fs = std::filesystem;

/// The last three are in the copy that a sweep leaves with its results.
const std::vector<std::string> file_keys = {"format_version", "description", "scenario",         "set",
                                            "vary",           "metrics",     "budget_usd",       "power_mw",
                                            "workloads",      "folder",      "folder_from_here", "command"};

bool is_sweep_file(const Json& document) {
  if (document.is_object()) {
    for (const auto& [name, value] : document.items()) {
      if (same_name(name, "vary")) {
        return true;
      }
    }
  }
  return false;
}

/// With every key in its usual spelling, and null for those that are absent.
Json known_keys(const Json& document, Problems& problems) {
  Json file = Json::object();
  for (const std::string& key : file_keys) {
    file[key] = nullptr;
  }
  for (const auto& item : document.items()) {
    const auto key = std::ranges::find_if(
        file_keys, [&](const std::string& known) { return same_name(known, item.key()); });
    if (key == file_keys.end()) {
      problems.add(item.key(), "unknown key in a sweep file; " + suggest(item.key(), file_keys));
    } else if (!file[*key].is_null()) {
      problems.add(item.key(), "given twice; keep one");
    } else {
      file[*key] = item.value();
    }
  }
  return file;
}

void check_types(const Json& file, Problems& problems) {
  const auto expect = [&](const char* key, bool is_right, const std::string& wanted) {
    if (!is_right) {
      problems.add(key,
                   fmt::format("is {}; give {}", file[key].is_null() ? "missing" : brief(file[key]), wanted));
    }
  };
  const auto is_text = [](const Json& value) { return value.is_string(); };
  const Json& metrics = file["metrics"];
  expect("format_version", file["format_version"].is_null() || file["format_version"] == format_version,
         fmt::format("{}, which this version of Lockstep reads", format_version));
  expect("description", file["description"].is_null() || is_text(file["description"]), "a string");
  for (const char* key : {"folder", "folder_from_here"}) {
    expect(key, file[key].is_null() || is_text(file[key]), "a path");
  }
  expect("scenario", file["scenario"].is_object() || is_text(file["scenario"]), "a scenario, or its path");
  expect("set", file["set"].is_null() || file["set"].is_object(), R"(an object such as {"plan.tp": 8})");
  expect("vary", file["vary"].is_array(), R"(a list of axes such as [{"plan.tp": [4, 8]}])");
  expect("workloads", file["workloads"].is_null() || file["workloads"].is_array(), "a list");
  expect("metrics",
         metrics.is_null() || (metrics.is_array() && std::all_of(metrics.begin(), metrics.end(), is_text)),
         R"(a list of result fields such as ["step.mfu"])");
}

/// The folder that the scenario's paths are relative to. A saved study may have been moved alone, or together
/// with that folder. Release 0.1 did not note the way back, which is most often one level up.
fs::path scenario_folder(const Json& file, const std::string& path) {
  const fs::path own_folder = fs::absolute(path).parent_path();
  const auto folder_at = [&](const char* key, const char* by_default) {
    return own_folder / (file[key].is_null() ? by_default : file[key].get<std::string>());
  };
  const fs::path stated = folder_at("folder", ".");
  std::error_code unreadable;
  const bool moved = !file["command"].is_null() && !fs::exists(stated, unreadable);
  return moved ? folder_at("folder_from_here", "..") : stated;
}

ScenarioSource base_of(const Json& file, const std::string& path) {
  const fs::path folder = scenario_folder(file, path);
  if (file["scenario"].is_object()) {
    return {file["scenario"], path, folder.string()};
  }
  const ScenarioSource scenario =
      ScenarioSource::from_file((folder / file["scenario"].get<std::string>()).string());
  return {scenario.document(), path, scenario.folder()};
}

Purchase purchase_in(const Json& file, const std::string& path, Problems& problems) {
  Purchase purchase;
  const auto amount = [&](const char* key, double (*parse)(std::string_view)) {
    std::optional<double> value;
    if (const Json& given = file[key]; !given.is_null()) {
      problems.attempt([&] {
        at_place(key, [&] { value = parse(given.is_string() ? given.get<std::string>() : given.dump()); });
      });
    }
    return value;
  };
  purchase.budget_usd = amount("budget_usd", parse_dollars);
  purchase.power_mw = amount("power_mw", parse_megawatts);
  for (const Json& entry : file["workloads"]) {
    problems.attempt([&] {
      at_place("workloads",
               [&] { purchase.workloads.push_back(read_workload(entry, scenario_folder(file, path))); });
    });
  }
  return purchase;
}

/// The same folder is spelt the same way, so that paths in results do not depend on how a sweep was started.
ScenarioSource with_canonical_folder(const ScenarioSource& source) {
  std::error_code error;
  const fs::path folder = fs::canonical(source.folder().empty() ? "." : source.folder(), error);
  return {source.document(), source.name(), error ? source.folder() : folder.string()};
}

}  // namespace

Sweep read_sweep(const std::string& path) {
  const Json document = read_document(path);
  const std::string name = document_name(path);
  if (!is_sweep_file(document)) {
    return {with_canonical_folder(scenario_in(document, name))};
  }
  Problems problems;
  const Json file = known_keys(document, problems);
  check_types(file, problems);
  problems.throw_if_any(name);

  Sweep sweep{with_canonical_folder(base_of(file, name))};
  for (const auto& [key, value] : file["set"].items()) {
    sweep.settings.push_back({key, value.dump()});
  }
  for (const Json& axis : file["vary"]) {
    problems.attempt([&] { sweep.axes.push_back(read_axis(axis)); });
  }
  for (const Json& metric : file["metrics"]) {
    sweep.metrics.push_back(metric.get<std::string>());
  }
  sweep.description = file["description"].is_null() ? "" : file["description"].get<std::string>();
  sweep.purchase = purchase_in(file, name, problems);
  problems.attempt([&] { amend(sweep, {}, {}); });
  problems.throw_if_any(name);
  return sweep;
}

Json to_json(const Sweep& sweep) {
  Json file = {{"format_version", format_version},  {"description", sweep.description},
               {"scenario", sweep.base.document()}, {"folder", sweep.base.folder()},
               {"set", to_json(sweep.settings)},    {"vary", Json::array()},
               {"metrics", sweep.metrics}};
  for (const Axis& axis : sweep.axes) {
    file["vary"].push_back(to_json(axis));
  }
  if (sweep.purchase.budget_usd) {
    file["budget_usd"] = *sweep.purchase.budget_usd;
  }
  if (sweep.purchase.power_mw) {
    file["power_mw"] = *sweep.purchase.power_mw;
  }
  for (const Workload& workload : sweep.purchase.workloads) {
    file["workloads"].push_back(to_json(workload));
  }
  return file;
}

}  // namespace lockstep::analysis
