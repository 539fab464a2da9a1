// Slurm's topology.yaml: a list of topologies, each a tree, blocks or flat.
#include <fmt/core.h>

#include <algorithm>

#include "common/input/document.hpp"
#include "common/text.hpp"
#include "topology/imports/slurm_conf.hpp"
#include "topology/imports/survey.hpp"

namespace lockstep::topology {
namespace {

class YamlTopologies {
 public:
  YamlTopologies(std::string_view text, const std::string& source)
      : document_(parse_yaml(text, source)), source_(source) {}

  SlurmConf read() {
    const size_t chosen = default_topology();
    const Json& topology = document_.root[chosen];
    const bool has_blocks = topology.contains("block");
    const std::string key = fmt::format("{}.{}", chosen, has_blocks ? "block" : "tree");
    const Json& shape = topology[has_blocks ? "block" : "tree"];
    const std::string list = has_blocks ? "blocks" : "switches";
    check_keys(shape, key, {list, "block_sizes"});
    if (shape.contains("block_sizes")) {
      at_place(place_of(key + ".block_sizes"),
               [&] { builder_.set_block_sizes(text_of(shape, "block_sizes")); });
    }
    for (size_t index = 0; const Json& entry : shape.value(list, Json::array())) {
      add(entry, fmt::format("{}.{}.{}", key, list, index++), has_blocks);
    }
    if (document_.root.size() > 1) {
      builder_.conf.notes.push_back(fmt::format(
          "of its {} topologies, {} is used; to use another tree or blocks, make that the cluster_default",
          document_.root.size(), quote(text_of(topology, "topology"))));
    }
    return builder_.finish();
  }

 private:
  int line(const std::string& key) const {
    return document_.lines.contains(key) ? document_.lines.at(key) : 1;
  }
  std::string place_of(const std::string& key) const { return line_of(source_, line(key)); }

  /// A list is joined by commas, as in a hostlist.
  static std::string text_of(const Json& object, const char* name) {
    std::vector<std::string> parts;
    for (const Json& part : object.value(name, Json())) {
      parts.push_back(part.is_string() ? part.get<std::string>() : part.dump());
    }
    return join(parts, ",");
  }

  void check_keys(const Json& object, const std::string& key, const std::vector<std::string>& known) const {
    if (!object.is_object()) {
      throw InputError(fmt::format("{}: expected keys such as {}, but found {}", place_of(key), known.front(),
                                   brief(object)));
    }
    for (const auto& member : object.items()) {
      if (std::ranges::count(known, member.key()) == 0) {
        throw InputError(fmt::format("{}: {} is not a key of topology.yaml here; {}",
                                     place_of(dotted(key, member.key())), quote(member.key()),
                                     suggest(member.key(), known)));
      }
    }
  }

  /// Of those that have a shape, the cluster's default, or else the first.
  size_t default_topology() const {
    std::optional<size_t> chosen;
    for (size_t index = document_.root.is_array() ? document_.root.size() : 0; index-- > 0;) {
      const Json& topology = document_.root[index];
      check_keys(topology, std::to_string(index),
                 {"topology", "cluster_default", "tree", "block", "flat", "ring", "torus3d"});
      const auto is_default = [&](size_t each) {
        return document_.root[each].value("cluster_default", Json()) == true;
      };
      if ((topology.contains("tree") || topology.contains("block")) &&
          (!chosen || is_default(index) || !is_default(*chosen))) {
        chosen = index;
      }
    }
    if (!chosen) {
      throw InputError(fmt::format(
          "{}: it lists no topology with a tree or blocks, so it says nothing about switches", source_));
    }
    return *chosen;
  }

  void add(const Json& entry, const std::string& key, bool is_block) {
    const char* name = is_block ? "block" : "switch";
    check_keys(entry, key, {name, "nodes", "children"});
    at_place(place_of(key), [&] {
      builder_.add({static_cast<size_t>(line(key)), text_of(entry, name), text_of(entry, "nodes"),
                    text_of(entry, "children"), source_},
                   is_block);
    });
  }

  Document document_;
  const std::string& source_;
  SlurmConfBuilder builder_;
};

}  // namespace

SlurmConf parse_slurm_yaml(std::string_view text, const std::string& source) {
  return YamlTopologies(text, source).read();
}

}  // namespace lockstep::topology
