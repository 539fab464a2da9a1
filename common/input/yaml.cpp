#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "common/errors.hpp"
#include "common/input/document.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace lockstep {
namespace {

/// Aliases can make a small file stand for any number of values.
constexpr size_t most_yaml_values = 1'000'000;

Json yaml_scalar(const YAML::Node& node) {
  const std::string& text = node.Scalar();
  const bool is_quoted = node.Tag() == "!";
  if (!is_quoted && (same_name(text, "true") || same_name(text, "false"))) {
    return same_name(text, "true");
  }
  // Anything else stays text, since a name such as 007 or 1e3 must keep its spelling.
  return text;
}

class YamlConverter {
 public:
  explicit YamlConverter(const std::string& source) : source_(source) {}

  Document convert(const YAML::Node& root) {
    document_.root = value_of(root, "", 0);
    return std::move(document_);
  }

 private:
  [[noreturn]] void refuse(const YAML::Node& node, const std::string& message) const {
    throw InputError(fmt::format("{}, line {}: {}", source_, node.Mark().line + 1, message));
  }

  Json value_of(const YAML::Node& node, const std::string& key, int depth) {
    if (depth > limits::nesting || ++values_ > most_yaml_values) {
      refuse(node, fmt::format("the file is nested more than {} deep, or has more than {} values",
                               limits::nesting, with_commas(most_yaml_values)));
    }
    document_.lines.try_emplace(key, node.Mark().line + 1);
    if (node.IsMap()) {
      return object_of(node, key, depth);
    }
    if (!node.IsSequence()) {
      return node.IsScalar() ? yaml_scalar(node) : Json();
    }
    Json list = Json::array();
    for (const auto& item : node) {
      list.push_back(value_of(item, dotted(key, std::to_string(list.size())), depth + 1));
    }
    return list;
  }

  Json object_of(const YAML::Node& node, const std::string& key, int depth) {
    std::map<std::string, Json> members;
    for (const auto& member : node) {
      const std::string& name = member.first.Scalar();
      document_.lines.try_emplace(dotted(key, name), member.first.Mark().line + 1);
      if (!members.emplace(name, value_of(member.second, dotted(key, name), depth + 1)).second) {
        refuse(member.first, fmt::format("{} is given twice; remove one", quote(name)));
      }
    }
    // A merge key supplies the members that are not given.
    if (auto merged = members.extract("<<")) {
      for (const Json& other :
           merged.mapped().is_array() ? merged.mapped() : Json::array({merged.mapped()})) {
        for (const auto& member : other.items()) {
          members.emplace(member.key(), member.value());
        }
      }
    }
    return Json::object_t(members.begin(), members.end());
  }

  const std::string& source_;
  Document document_;
  size_t values_ = 0;
};

}  // namespace

Document parse_yaml(std::string_view text, const std::string& source) {
  if (std::ssize(text) > limits::settings_bytes) {
    throw InputError(fmt::format("{}: a YAML file may have at most {}; is it the right one?", source,
                                 exact(Bytes{limits::settings_bytes})));
  }
  try {
    return YamlConverter(source).convert(YAML::Load(std::string(text)));
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}, line {}: this is not valid YAML: {}. Indent with spaces, not tabs",
                                 source, error.mark.line + 1, quote(error.msg)));
  }
}

}  // namespace lockstep
