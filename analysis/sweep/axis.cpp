#include "analysis/sweep/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/scenario/source.hpp"
#include "analysis/sweep/range.hpp"
#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

/// Splits at the separators that are not inside JSON's quotes or brackets.
std::vector<std::string_view> split_outside_json(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quoted) {
      at += letter == '\\' ? 1 : 0;
      quoted = letter != '"';
    } else if (letter == '"') {
      quoted = true;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == separator && depth == 0) {
      parts.push_back(trim(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  if (quoted || depth != 0) {
    throw InputError(fmt::format("{} has a quote or a bracket without its partner", quote(text)));
  }
  parts.push_back(trim(text.substr(start)));
  return parts;
}

void add_value(VariedKey& key, const Json& value) {
  if (key.values.size() == limits::sweep_points) {
    throw InputError(fmt::format("{} has more than the {} values that a sweep may have", key.name,
                                 with_commas(limits::sweep_points)));
  }
  key.values.push_back(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void add_listed_values(VariedKey& key, std::string_view list) {
  for (const std::string_view item : split_outside_json(list, ',')) {
    if (item.empty()) {
      throw InputError(fmt::format("{} has an empty value in {}; write null for the key's default", key.name,
                                   quote(list)));
    }
    for (const std::string& value : expand_range(item).value_or(std::vector{std::string(item)})) {
      add_value(key, parse_value(value));
    }
  }
}

void check(const Axis& axis) {
  for (const VariedKey& key : axis.keys) {
    if (key.values.empty()) {
      throw InputError(fmt::format("{} has no values; give at least one", key.name));
    }
    if (key.values.size() != axis.size()) {
      throw InputError(
          fmt::format("{} has {} values and {} has {}; keys that vary together need equally many",
                      axis.keys.front().name, axis.size(), key.name, key.values.size()));
    }
  }
}

}  // namespace

size_t Axis::telling_keys() const {
  std::vector<std::string> steps(size());
  size_t count = 0;
  do {
    for (size_t step = 0; step < size(); ++step) {
      steps[step] += keys[count].values[step] + ",";
    }
  } while (++count < keys.size() && std::set(steps.begin(), steps.end()).size() < size());
  return count;
}

Axis parse_axis(std::string_view text) {
  Axis axis;
  for (const std::string_view part : split_outside_json(text, ';')) {
    const size_t equals = part.find('=');
    if (equals == std::string_view::npos || equals == 0) {
      throw InputError(fmt::format("cannot vary {}; write KEY=V1,V2, as in plan.tp=4,8", quote(part)));
    }
    axis.keys.push_back({std::string(trim(part.substr(0, equals))), {}});
    add_listed_values(axis.keys.back(), part.substr(equals + 1));
  }
  check(axis);
  return axis;
}

Axis read_axis(const Json& json) {
  if (json.is_string()) {
    return parse_axis(json.get<std::string>());
  }
  if (!json.is_object() || json.empty()) {
    throw InputError(fmt::format(R"({} is no axis; write one like {{"plan.tp": [4, 8]}})", brief(json)));
  }
  Axis axis;
  for (const auto& [name, values] : json.items()) {
    axis.keys.push_back({name, {}});
    if (values.is_string()) {
      add_listed_values(axis.keys.back(), values.get<std::string>());
    } else if (values.is_array()) {
      for (const Json& value : values) {
        add_value(axis.keys.back(), value);
      }
    } else {
      throw InputError(fmt::format(R"({} is {}; give a list such as [4, 8], or a range such as "1..8:x2")",
                                   name, brief(values)));
    }
  }
  check(axis);
  return axis;
}

Json to_json(const Axis& axis) {
  Json json = Json::object();
  for (const VariedKey& key : axis.keys) {
    for (const std::string& value : key.values) {
      json[key.name].push_back(Json::parse(value));
    }
  }
  return json;
}

std::string label_of(const Json& value) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    const bool is_plain =
        std::ranges::none_of(text, [](unsigned char letter) { return std::iscntrl(letter); });
    return is_plain ? text : quote(text);
  }
  if (value.is_number_float()) {
    return fmt::format("{:.9g}", value.get<double>());
  }
  if (!value.is_object()) {
    return value.is_null() ? "default" : brief(value);
  }
  if (value.contains("name")) {
    return label_of(value["name"]);
  }
  std::vector<std::string> parts;
  for (const auto& [key, inner] : value.items()) {
    parts.push_back((key == "kind" || key == "preset" ? "" : label_of(key) + " ") + label_of(inner));
  }
  return join(parts);
}

std::string heading_of(const std::string& key) {
  for (const std::string_view section : {"cluster.", "plan.", "training.", "inference."}) {
    if (key.starts_with(section)) {
      return key.substr(section.size());
    }
  }
  return key;
}

}  // namespace lockstep::analysis
