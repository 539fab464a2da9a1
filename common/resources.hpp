// Files that are built into the program (see lockstep_embed in cmake/layers.cmake), and presets among them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

struct Resource {
  /// Relative to the layer's folder.
  std::string_view path;
  std::string_view text;
};

using Resources = std::vector<Resource>;

/// The files presets/<kind>/<name>.json of one layer.
class Presets {
 public:
  Presets(const Resources& resources, std::string_view kind);

  const std::vector<std::string>& names() const { return names_; }
  /// The JSON text of a preset. The name matches in any letter case.
  std::optional<std::string_view> find(std::string_view name) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::string_view> texts_;
};

// Each is defined by the layer that owns the files.
namespace workloads {
const Resources& resources();
}
namespace platforms {
const Resources& resources();
}
namespace sim {
const Resources& resources();
}
namespace analysis {
const Resources& resources();
}

}  // namespace lockstep
