#include "common/input/presets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/text.hpp"

namespace lockstep {

namespace {

namespace fs = std::filesystem;

void erase_member(Json& object, std::string_view name) {
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (same_name(member.key(), name)) {
      object.erase(member);
      return;
    }
  }
}

/// Objects merge key by key. A changed object that names its own preset starts afresh, and one laid over a
/// preset's name starts from that preset.
Json merged(Json base, const Json& changes) {
  if (!changes.is_object() || find_member(changes, "preset") != nullptr) {
    return changes;
  }
  if (base.is_string()) {
    base = Json{{"preset", base}};
  }
  if (!base.is_object()) {
    return changes;
  }
  Json result = Json::object();
  for (auto change = changes.begin(); change != changes.end(); ++change) {
    const Json* old = find_member(base, change.key());
    result[change.key()] = old != nullptr ? merged(*old, *change) : *change;
    erase_member(base, change.key());
  }
  result.update(base);
  return result;
}

class Expansion {
 public:
  explicit Expansion(const PresetKind& kind) : kind_(kind) {}

  Json of_value(const Json& value, const std::string& file, const fs::path& folder) {
    if (++depth_ > limits::nesting) {
      throw InputError("its \"preset\" keys lead round in a circle; remove one");
    }
    if (value.is_string()) {
      return of_name(std::string(trim(value.get_ref<const std::string&>())), folder);
    }
    if (!value.is_object()) {
      throw InputError(
          fmt::format("expected a preset's name, a path or an object, but found {}", brief(value)));
    }
    Json changes = value;
    if (kind_.prepare) {
      kind_.prepare(changes, file, folder);
    }
    const Json* start = find_member(changes, "preset");
    if (start == nullptr) {
      return changes;
    }
    Json base = of_value(*start, "", folder);
    erase_member(changes, "preset");
    drop_replaced_alternatives(base, changes);
    return merged(std::move(base), changes);
  }

 private:
  Json of_name(const std::string& name, const fs::path& folder) {
    if (const auto text = kind_.presets.find(name)) {
      const std::string& spelled = kind_.presets.names()[choose(name, kind_.presets.names())];
      const Json preset = parse_json(*text, "preset " + spelled);
      Json expanded = of_value(preset, "", folder);
      if (!preset.contains("name")) {
        expanded["name"] = spelled;
      }
      return expanded;
    }
    fs::path path = folder / name;
    std::error_code unreadable;
    if (!name.empty() && fs::is_directory(path, unreadable)) {
      path /= "config.json";
    } else if (name.empty() || !fs::exists(path, unreadable)) {
      const bool meant_a_path = name.find('/') != std::string::npos || name.ends_with(".json");
      throw InputError(meant_a_path ? fmt::format("there is no file {}; a path is relative to the file that "
                                                  "gives it",
                                                  path.string())
                                    : fmt::format("{} is neither a preset nor a file; {}", quote(name),
                                                  suggest(name, kind_.presets.names())));
    }
    return of_value(read_json(path), path, path.parent_path());
  }

  void drop_replaced_alternatives(Json& base, const Json& changes) const {
    const auto given = [&](const std::string& name) {
      const Json* member = find_member(changes, name);
      return member != nullptr && !member->is_null();
    };
    if (std::any_of(kind_.alternatives.begin(), kind_.alternatives.end(), given)) {
      for (const std::string& name : kind_.alternatives) {
        if (!given(name)) {
          erase_member(base, name);
        }
      }
    }
  }

  const PresetKind& kind_;
  int depth_ = 0;
};

}  // namespace

Json expand_preset(const Json& value, const PresetKind& kind, const std::string& folder) {
  return Expansion(kind).of_value(value, "", folder);
}

const Json* find_member(const Json& object, std::string_view name) {
  if (object.is_object()) {
    for (auto member = object.begin(); member != object.end(); ++member) {
      if (same_name(member.key(), name)) {
        return &*member;
      }
    }
  }
  return nullptr;
}

Json* find_member(Json& object, std::string_view name) {
  return const_cast<Json*>(find_member(std::as_const(object), name));
}

void with_preset(const Resources& resources, std::string_view kind, std::string_view name,
                 const std::function<void(const Json&)>& use) {
  use(expand_preset(std::string(name), {Presets(resources, kind)}, "."));
}

}  // namespace lockstep
