// The keys of a scenario that take a preset's name, a path or an object.
#pragma once

#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/input/presets.hpp"

namespace lockstep::analysis {

struct PresetKey {
  /// Dotted, such as "cluster.gpu".
  std::string key;
  PresetKind kind;
  /// The preset that fills in whatever the value leaves out, if one does.
  const char* usual = nullptr;
};

/// A key comes before the keys inside it.
const std::vector<PresetKey>& preset_keys();

/// Replaces each such key's value with the plain object that it stands for, and makes paths absolute. A value
/// that cannot be expanded is reported and removed.
void expand_presets(Json& scenario, const std::string& folder, Problems& problems);

}  // namespace lockstep::analysis
