// A fabric from Lockstep's own JSON graph, which docs/fabric-files.md describes.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/input/json.hpp"
#include "common/input/json_lines.hpp"
#include "common/input/keys.hpp"
#include "common/input/presets.hpp"
#include "topology/imports/survey.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::topology {
namespace {

struct LinkEntry {
  std::string from;
  std::string to;
  int cables = 1;
  std::optional<ByteRate> bandwidth;
};

void describe(Keys& keys, LinkEntry& link) {
  keys.require("from", link.from, "A hostlist of nodes or switches");
  keys.require("to", link.to, "Another; each of these is joined to each of those");
  keys.add("cables", link.cables, 1, "Between each two", between(1, most_parallel_cables));
  keys.optional("bandwidth", link.bandwidth, "Of one cable, one way; the NICs' if absent", at_least(1));
}

struct GraphFile {
  int format_version = 0;
  std::optional<std::string> description;
  std::vector<std::string> nodes;
  std::vector<std::string> switches;
  std::vector<LinkEntry> links;
};

void describe(Keys& keys, GraphFile& graph) {
  keys.add("format_version", graph.format_version, 1, "Of this format", between(1, 1));
  keys.optional("description", graph.description, "For people only");
  keys.require("nodes", graph.nodes, "Hostlists, in the order of the nodes' numbers");
  keys.require("switches", graph.switches, "Hostlists");
  keys.require("links", graph.links, "The cables; each one at a node is a NIC");
}

std::vector<std::string> names_in(const std::string& hostlist) {
  std::vector<std::string> names = expand_hostlist(hostlist);
  if (names.empty()) {
    throw InputError("a name is empty; give a name, or a list such as \"leaf[0-3]\"");
  }
  return names;
}

void add_link(const LinkEntry& link, Survey& survey) {
  const std::vector<std::string> sources = names_in(link.from);
  const std::vector<std::string> targets = names_in(link.to);
  check_cable_count(sources.size() * targets.size());
  for (const std::string& source : sources) {
    for (const std::string& target : targets) {
      survey.join(source, target, link.bandwidth, link.cables);
    }
  }
}

/// Puts an item's line before the mistakes that are found in it.
struct Items {
  std::string_view text;
  const std::string& source;

  template <class Item, class Use>
  void for_each(const char* key, const std::vector<Item>& items, Use use) const {
    for (size_t index = 0; index < items.size(); ++index) {
      try {
        use(items[index]);
      } catch (const InputError& error) {
        throw InputError(
            fmt::format("{}: {}", line_of(source, line_of_item(text, key, index)), error.what()));
      }
    }
  }
};

}  // namespace

void read_json_graph(std::string_view text, const std::string& source, Survey& survey) {
  const Json document = parse_json(text, source);
  const Items items{text, source};
  // Read one by one first, so that a misspelt key among thousands of links is found by its line.
  if (const Json* links = find_member(document, "links"); links != nullptr && links->is_array()) {
    items.for_each("links", links->get_ref<const Json::array_t&>(),
                   [](const Json& link) { read_keys<LinkEntry>(link, "links"); });
  }
  GraphFile graph;
  at_place(source, [&] { graph = read_keys<GraphFile>(document, ""); });
  items.for_each("nodes", graph.nodes, [&](const std::string& hostlist) {
    for (const std::string& name : names_in(hostlist)) {
      survey.add_node(name);
    }
  });
  items.for_each("switches", graph.switches, [&](const std::string& hostlist) {
    for (const std::string& name : names_in(hostlist)) {
      survey.add_switch(name);
    }
  });
  items.for_each("links", graph.links, [&](const LinkEntry& link) { add_link(link, survey); });
  survey.note_that_cables_are_listed();
}

}  // namespace lockstep::topology
