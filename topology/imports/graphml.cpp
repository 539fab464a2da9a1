// A fabric from GraphML, as NetworkX or `lockstep topology --export graphml` writes it. The attributes are in
// docs/fabric-files.md.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "common/input/keys.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
#include "topology/imports/survey.hpp"

namespace lockstep::topology {
namespace {

enum class VertexKind { Node, Switch, Nic, Gpu, ScaleUpSwitch };
constexpr auto names(VertexKind) {
  return std::array{"node", "switch", "nic", "gpu", "scale-up-switch"};
}

class GraphmlReader {
 public:
  GraphmlReader(std::string_view text, const std::string& source, Survey& survey)
      : text_(text), source_(source), survey_(survey) {}

  void read() {
    pugi::xml_document document;
    const pugi::xml_parse_result parsed =
        document.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed) {
      throw InputError(fmt::format("{}: broken XML: {}", place(parsed.offset), parsed.description()));
    }
    const pugi::xml_node graph = document.child("graphml").child("graph");
    if (!graph || graph.next_sibling("graph")) {
      throw InputError(fmt::format("{}: expected one <graph> inside <graphml>", source_));
    }
    for (const pugi::xml_node key : graph.parent().children("key")) {
      const std::string name = lower_case(key.attribute("attr.name").value());
      attribute_of_key_[key.attribute("id").value()] = name;
      if (const pugi::xml_node value = key.child("default")) {
        defaults_[name] = value.child_value();
      }
    }
    for_each(graph, "node", &GraphmlReader::add_vertex);
    for_each(graph, "edge", &GraphmlReader::add_edge);
    survey_.note_that_cables_are_listed();
  }

 private:
  using Attributes = std::map<std::string, std::string>;

  std::string place(std::ptrdiff_t offset) const {
    const std::string_view before = text_.substr(0, std::max<std::ptrdiff_t>(offset, 0));
    return line_of(source_, 1 + std::count(before.begin(), before.end(), '\n'));
  }

  void for_each(pugi::xml_node graph, const char* tag,
                void (GraphmlReader::*add)(pugi::xml_node, Attributes&)) {
    for (const pugi::xml_node element : graph.children(tag)) {
      Attributes attributes = defaults_;
      for (const pugi::xml_node data : element.children("data")) {
        attributes[attribute_of_key_[data.attribute("key").value()]] = trim(data.child_value());
      }
      try {
        (this->*add)(element, attributes);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", place(element.offset_debug()), error.what()));
      }
    }
  }

  void add_vertex(pugi::xml_node element, Attributes& attributes) {
    const std::string id = element.attribute("id").value();
    if (!attributes.contains("kind")) {
      throw InputError(fmt::format("{} has no \"kind\"; give it \"node\" or \"switch\"", quote(id)));
    }
    std::string stands_for = id;
    switch (from_name<VertexKind>(attributes["kind"])) {
      case VertexKind::Switch:
        survey_.add_switch(id);
        break;
      case VertexKind::Nic:
        if (!attributes.contains("node")) {
          throw InputError(fmt::format("NIC {} has no \"node\"; give it its node's name", quote(id)));
        }
        stands_for = attributes["node"];
        [[fallthrough]];
      case VertexKind::Node:
        if (!survey_.find_node(stands_for)) {
          survey_.add_node(stands_for);
        }
        break;
      case VertexKind::Gpu:
      case VertexKind::ScaleUpSwitch:
        stands_for.clear();
    }
    if (!name_of_vertex_.emplace(id, stands_for).second) {
      throw InputError(fmt::format("{} is defined twice; give each vertex its own id", quote(id)));
    }
  }

  const std::string& end_of(pugi::xml_node edge, const char* end) const {
    const auto found = name_of_vertex_.find(edge.attribute(end).value());
    if (found == name_of_vertex_.end()) {
      throw InputError(fmt::format("the edge's {} {} is the id of no <node>; add it, or remove the edge", end,
                                   quote(edge.attribute(end).value())));
    }
    return found->second;
  }

  static std::optional<ByteRate> rate_of(Attributes& attributes) {
    const bool in_words = attributes.contains("bandwidth");
    if (!in_words && !attributes.contains("bandwidth_bytes_per_s")) {
      return std::nullopt;
    }
    const std::string& text = attributes[in_words ? "bandwidth" : "bandwidth_bytes_per_s"];
    const ByteRate rate = in_words ? parse_rate(text) : ByteRate{parse_number(text).value_or(0)};
    if (rate.value < 1 || rate.value > Range::largest) {
      throw InputError(
          fmt::format("the bandwidth {} is out of range; give from 1 to 1e18 bytes a second", quote(text)));
    }
    return rate;
  }

  void add_edge(pugi::xml_node element, Attributes& attributes) {
    const std::string& source = end_of(element, "source");
    const std::string& target = end_of(element, "target");
    const double cables = attributes.contains("cables") ? parse_number(attributes["cables"]).value_or(0) : 1;
    if (cables < 1 || cables > most_parallel_cables || cables != static_cast<int>(cables)) {
      throw InputError(fmt::format("\"cables\" is {}; give a whole number from 1 to {}",
                                   quote(attributes["cables"]), most_parallel_cables));
    }
    if (!source.empty() && !target.empty()) {
      survey_.join(source, target, rate_of(attributes), static_cast<int>(cables));
    }
  }

  std::string_view text_;
  const std::string& source_;
  Survey& survey_;
  std::map<std::string, std::string> attribute_of_key_;
  Attributes defaults_;
  /// The switch or node that each vertex stands for. Empty for what lies inside a node, which the scenario
  /// decides.
  std::map<std::string, std::string> name_of_vertex_;
};

}  // namespace

void read_graphml(std::string_view text, const std::string& source, Survey& survey) {
  GraphmlReader(text, source, survey).read();
}

}  // namespace lockstep::topology
