// An axis of a sweep: one key and its values, or several keys that take their values together.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/input/json.hpp"

namespace lockstep::analysis {

struct VariedKey {
  /// Dotted, as for --set.
  std::string name;
  /// Each is JSON text.
  std::vector<std::string> values;
};

struct Axis {
  /// All have the same number of values, at least one.
  std::vector<VariedKey> keys;

  size_t size() const { return keys.front().values.size(); }
  /// How many of the first keys it takes to tell the steps apart.
  size_t telling_keys() const;
};

/// Reads "KEY=V1,V2,FIRST..LAST:STEP", or several of those joined by ';'. Throws InputError.
Axis parse_axis(std::string_view text);

/// Reads {"KEY": [V1, V2], "OTHER": "V1,V2"}, or a string as `parse_axis` does. Throws InputError.
Axis read_axis(const Json& json);

/// In the form that `read_axis` reads.
Json to_json(const Axis& axis);

/// A key's value for people, on one short line: an object goes by its name, or else as "torus, dimensions
/// [4,4]".
std::string label_of(const Json& value);

/// A key as a column's heading, without a section that goes without saying: "tp", "fabric.kind".
std::string heading_of(const std::string& key);

}  // namespace lockstep::analysis
