#include "analysis/sweep/purchase.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/scenario/presets.hpp"
#include "analysis/scenario/source.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

/// A number above 0, followed by one of the `units`.
double parse_amount(std::string_view text, const std::map<std::string, double>& units, const char* example) {
  std::string plain = lower_case(trim(text));
  // A comma before fewer than three digits may be a decimal one.
  for (size_t comma = plain.find(',');
       comma != std::string::npos &&
       std::min(plain.find_first_not_of("0123456789", comma + 1), plain.size()) == comma + 4;
       comma = plain.find(',')) {
    plain.erase(comma, 1);
  }
  std::erase_if(plain, [](char letter) { return letter == '$' || letter == '_' || letter == ' '; });
  const size_t end = plain.find_last_of("0123456789.") + 1;
  const std::optional<double> number = parse_number(plain.substr(0, end));
  const auto unit = units.find(plain.substr(end));
  if (!(number > 0 && number < Range::largest) || unit == units.end()) {
    throw InputError(fmt::format("{} is no amount above 0; write it as in {}", quote(text), example));
  }
  return *number * unit->second;
}

}  // namespace

double parse_dollars(std::string_view text) {
  return parse_amount(text, {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"b", 1e9}, {"bn", 1e9}}, "600M or 1.2e9");
}

double parse_megawatts(std::string_view text) {
  return parse_amount(text, {{"", 1}, {"w", 1e-6}, {"kw", 1e-3}, {"mw", 1}, {"gw", 1e3}}, "20MW");
}

Workload read_workload(const Json& entry, const std::string& folder) {
  const Json scenario = entry.is_object() ? entry.value("scenario", Json()) : Json();
  if (!(scenario.is_string() || scenario.is_object()) ||
      entry.size() != 1 + entry.count("name") + entry.count("weight") ||
      !entry.value("name", Json("")).is_string()) {
    throw InputError(fmt::format(
        R"({} is no workload; write it as in {{"name": "moe", "weight": 2, "scenario": "moe.json"}})",
        brief(entry)));
  }
  const Json given = entry.value("weight", Json(1));
  const double weight = parse_number(given.is_string() ? given.get<std::string>() : given.dump()).value_or(0);
  if (weight < 1e-6 || weight > 1e6) {
    throw InputError(fmt::format("the weight {} is not a number from 1e-6 to 1e6", brief(given)));
  }
  const std::filesystem::path path = scenario.is_string() ? scenario.get<std::string>() : "workload";
  const ScenarioSource source =
      scenario.is_string() ? ScenarioSource::from_file(folder / path) : ScenarioSource(scenario, "", folder);
  Json job = Json::object();
  for (const std::string& section : job_sections) {
    if (source.has(section)) {
      job[section] = *find_member(source.document(), section);
    }
  }
  // Its paths would mean nothing beside another scenario.
  Problems problems;
  expand_presets(job, source.folder(), problems);
  problems.throw_if_any(path);
  std::string name = entry.value("name", decode_text(path.stem().string()));
  // A dot would read as a level in the table's columns.
  std::ranges::replace(name, '.', '_');
  return {name, weight, job.dump()};
}

Json to_json(const Workload& workload) {
  return {{"name", workload.name}, {"weight", workload.weight}, {"scenario", Json::parse(workload.job)}};
}

}  // namespace lockstep::analysis
