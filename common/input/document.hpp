// Files of settings as JSON values that remember their lines.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "common/input/json.hpp"

namespace lockstep {

struct Document {
  Json root;
  /// By dotted key, such as "model.optim.betas.0".
  std::map<std::string, int> lines;
};

/// These throw an InputError that gives `source` and the line.
Document parse_yaml(std::string_view text, const std::string& source);
Document parse_toml(std::string_view text, const std::string& source);
/// Only members of objects that lie in no list have lines.
Document parse_json_document(std::string_view text, const std::string& source);

/// "a.b", or "b" if `outer` is empty.
inline std::string dotted(const std::string& outer, std::string_view inner) {
  return (outer.empty() ? "" : outer + ".") + std::string(inner);
}

}  // namespace lockstep
