// A fabric from Lockstep's own JSON graph, which docs/fabric-files.md describes.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/json.hpp"
#include "common/keys.hpp"
#include "topology/files/survey.hpp"
#include "topology/hostlist.hpp"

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

void add_all(const char* key, const std::vector<std::string>& hostlists,
             int (Survey::*add)(const std::string&), Survey& survey) {
  for (size_t index = 0; index < hostlists.size(); ++index) {
    at_place(fmt::format("{}.{}", key, index), [&] {
      for (const std::string& name : names_in(hostlists[index])) {
        (survey.*add)(name);
      }
    });
  }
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

}  // namespace

void read_json_graph(std::string_view text, const std::string& source, Survey& survey) {
  const Json document = parse_json(text, source);
  at_place(source, [&] {
    const auto graph = read_keys<GraphFile>(document, "");
    add_all("nodes", graph.nodes, &Survey::add_node, survey);
    add_all("switches", graph.switches, &Survey::add_switch, survey);
    for (size_t index = 0; index < graph.links.size(); ++index) {
      at_place(fmt::format("links.{}", index), [&] { add_link(graph.links[index], survey); });
    }
  });
  survey.note_that_cables_are_listed();
}

}  // namespace lockstep::topology
