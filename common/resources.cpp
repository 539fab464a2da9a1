#include "common/resources.hpp"

#include "common/text.hpp"

namespace lockstep {

Presets::Presets(const Resources& resources, std::string_view kind) {
  const std::string folder = "presets/" + std::string(kind) + "/";
  for (const Resource& resource : resources) {
    if (resource.path.starts_with(folder)) {
      const std::string_view file = resource.path.substr(folder.size());
      names_.emplace_back(file.substr(0, file.rfind('.')));
      texts_.push_back(resource.text);
    }
  }
}

std::optional<std::string_view> Presets::find(std::string_view name) const {
  for (size_t index = 0; index < names_.size(); ++index) {
    if (same_name(names_[index], name)) {
      return texts_[index];
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
