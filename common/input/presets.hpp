// Inputs that start from others: a preset's name, a file's path, or an object whose "preset" is either.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/input/json.hpp"
#include "common/input/keys.hpp"
#include "common/resources.hpp"

namespace lockstep {

/// One kind of input that has presets, such as GPUs.
struct PresetKind {
  Presets presets;
  /// Keys of which an input has just one, so that giving one drops the others from what it starts from.
  std::vector<std::string> alternatives;
  /// Rewrites each object before it is merged, knowing the file that it came from (empty for a preset) and
  /// the folder to which its paths are relative.
  std::function<void(Json& object, const std::string& file, const std::string& folder)> prepare;
};

/// The plain object that `value` stands for. Paths are relative to `folder`. Throws InputError.
Json expand_preset(const Json& value, const PresetKind& kind, const std::string& folder);

/// The member whose key is `name` in any spelling, or null.
const Json* find_member(const Json& object, std::string_view name);
Json* find_member(Json& object, std::string_view name);

/// Hands the expanded preset to `use`.
void with_preset(const Resources& resources, std::string_view kind, std::string_view name,
                 const std::function<void(const Json&)>& use);

/// A built-in preset as its struct.
template <Described T>
T read_preset(const Resources& resources, std::string_view kind, std::string_view name) {
  T value{};
  with_preset(resources, kind, name,
              [&](const Json& json) { value = read_keys<T>(json, std::string(kind)); });
  return value;
}

}  // namespace lockstep
