#include "analysis/scenario/source.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/scenario/document.hpp"
#include "common/errors.hpp"
#include "common/input/presets.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

/// "a.b[0].c" and "a.b.0.c" both give a, b, 0, c.
std::vector<std::string> key_parts(std::string_view key) {
  std::string dotted = join(split(trim(key), '['), ".");
  std::erase(dotted, ']');
  std::vector<std::string> parts = split(dotted, '.');
  if (std::ssize(parts) > limits::nesting || std::find(parts.begin(), parts.end(), "") != parts.end()) {
    throw InputError(fmt::format("{} is not a key; write one such as plan.tp", quote(key)));
  }
  return parts;
}

std::optional<size_t> as_index(const std::string& part) {
  constexpr size_t most_digits = 9;
  const bool digits = part.size() <= most_digits && part.find_first_not_of("0123456789") == std::string::npos;
  return digits ? std::optional(std::stoul(part)) : std::nullopt;
}

/// The value under `part`, which is made if it is absent.
Json& child(Json& parent, const std::string& part, std::string_view key) {
  if (const std::optional<size_t> index = as_index(part); index && (parent.is_array() || parent.is_null())) {
    if (*index > parent.size()) {
      throw InputError(
          fmt::format("cannot set {}: that list has {} items, counted from 0", quote(key), parent.size()));
    }
    return parent[*index];
  }
  if (parent.is_string()) {
    parent = Json{{"preset", parent}};
  }
  if (!parent.is_object() && !parent.is_null()) {
    throw InputError(fmt::format("cannot set {}: {} has no key {}", quote(key), brief(parent), quote(part)));
  }
  Json* member = find_member(parent, part);
  return member != nullptr ? *member : parent[part];
}

/// Paths are relative to the scenario, but one typed on the command line may be to the working folder.
bool names_file_in_working_folder(const Json& value, const std::filesystem::path& scenario_folder) {
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  std::error_code unreadable;
  const bool is_file = text.find('/') != std::string::npos
                           ? std::filesystem::exists(text, unreadable)
                           : std::filesystem::is_regular_file(text, unreadable);
  return is_file && text.find_first_of("./") != std::string::npos &&
         !std::filesystem::exists(scenario_folder / text, unreadable);
}

Json absolute(const Json& path) {
  return std::filesystem::absolute(path.get<std::string>()).lexically_normal().string();
}

}  // namespace

ScenarioSource::ScenarioSource(const Json& document, std::string name, std::string folder)
    : document_(std::make_shared<const Json>(document)), name_(std::move(name)), folder_(std::move(folder)) {
  if (!document.is_object()) {
    throw InputError(
        fmt::format(R"({}: a scenario is a JSON object such as {{"model": ...}}, but this is {})", name_,
                    brief(document)));
  }
}

ScenarioSource ScenarioSource::from_file(const std::string& path) {
  return scenario_in(read_document(path), document_name(path));
}

void ScenarioSource::set(std::string_view key, const Json& value) {
  // Copies of a source share one document, so a change makes a new one.
  const auto changed = std::make_shared<Json>(*document_);
  Json* target = changed.get();
  for (const std::string& part : key_parts(key)) {
    target = &child(*target, part, key);
  }
  *target = names_file_in_working_folder(value, folder_) ? absolute(value) : value;
  document_ = changed;
}

void ScenarioSource::set(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw InputError(fmt::format("--set {}: write KEY=VALUE, such as plan.tp=4", quote(assignment)));
  }
  set(assignment.substr(0, equals), parse_value(assignment.substr(equals + 1)));
}

bool ScenarioSource::has(std::string_view key) const {
  const Json* value = document_.get();
  for (const std::string& part : key_parts(key)) {
    const std::optional<size_t> index = as_index(part);
    value =
        index && value->is_array() && *index < value->size() ? &(*value)[*index] : find_member(*value, part);
    if (value == nullptr) {
      return false;
    }
  }
  return !value->is_null();
}

Json parse_value(std::string_view text) {
  text = trim(text);
  const bool is_json = text.find_first_of("{[\"") == 0 || Json::accept(text);
  return is_json ? parse_json(text, "the value " + quote(text)) : Json(text);
}

}  // namespace lockstep::analysis
