#include <fmt/core.h>
#include <toml++/toml.h>

#include "common/errors.hpp"
#include "common/input/document.hpp"
#include "common/text.hpp"

namespace lockstep {
namespace {

/// Dates and times, which no reader needs, become null.
Json toml_value(const toml::node& node, const std::string& key, std::map<std::string, int>& lines) {
  lines[key] = static_cast<int>(node.source().begin.line);
  Json value;
  if (const toml::table* table = node.as_table()) {
    value = Json::object();
    for (const auto& [name, member] : *table) {
      value[std::string(name)] = toml_value(member, dotted(key, name), lines);
    }
  } else if (const toml::array* list = node.as_array()) {
    value = Json::array();
    for (const toml::node& item : *list) {
      value.push_back(toml_value(item, dotted(key, std::to_string(value.size())), lines));
    }
  } else if (node.is_boolean()) {
    value = node.value_or(false);
  } else if (node.is_number()) {
    value = node.value_or(0.0);
  } else if (node.is_string()) {
    value = node.value_or(std::string());
  }
  return value;
}

}  // namespace

Document parse_toml(std::string_view text, const std::string& source) {
  // Each dot of a key opens a table, and the parser limits only the nesting of values.
  for (const std::string& line : split(text, '\n')) {
    if (std::ranges::count(line.substr(0, line.find_first_of("=#")), '.') > limits::nesting) {
      throw InputError(
          fmt::format("{}: the key {} has more than {} parts", source, quote(line), limits::nesting));
    }
  }
  try {
    Document document;
    document.root = toml_value(toml::parse(text), "", document.lines);
    return document;
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}, line {}: this is not valid TOML: {}", source, error.source().begin.line,
                                 error.description()));
  }
}

}  // namespace lockstep
