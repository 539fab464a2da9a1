#include "topology/imports/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "common/limits.hpp"
#include "common/text.hpp"
#include "topology/graph/graph.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::topology {
namespace {

constexpr size_t longest_name = 255;

/// Names must survive inside hostlists and the names of links.
bool is_usable_name(const std::string& name) {
  const auto is_reserved = [](unsigned char letter) {
    return letter <= ' ' || letter == 0x7f || letter == ',' || letter == '[' || letter == ']';
  };
  return !name.empty() && name.size() <= longest_name && is_utf8(name) &&
         name.find("->") == std::string::npos && std::none_of(name.begin(), name.end(), is_reserved);
}

}  // namespace

std::string line_of(const std::string& source, size_t line) {
  return fmt::format("{}, line {}", source, line);
}

int Survey::Names::add(const std::string& name, const char* what) {
  if (!is_usable_name(name)) {
    throw InputError(
        fmt::format("{} cannot name a {}; use 1 to {} characters, without spaces, commas, brackets "
                    "or \"->\"",
                    quote(name), what, longest_name));
  }
  if (names_.size() == limits::gpus) {
    throw InputError(
        fmt::format("{} {} is past the limit of {}", what, quote(name), with_commas(limits::gpus)));
  }
  const auto number = static_cast<int>(names_.size());
  if (!numbers_.emplace(lower_case(name), number).second) {
    throw InputError(fmt::format("{} {} is defined twice; give each its own name", what, quote(name)));
  }
  names_.push_back(name);
  return number;
}

std::optional<int> Survey::Names::find(std::string_view name) const {
  const auto found = numbers_.find(lower_case(name));
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

int Survey::add_switch(const std::string& name) {
  return switches_.add(name, "switch");
}

int Survey::add_node(const std::string& name) {
  if (std::ssize(nics_of_node_) * nodes_.gpus >= limits::gpus) {
    throw InputError(fmt::format("node {} is past the limit of {} GPUs, at {} a node; list fewer",
                                 quote(name), with_commas(limits::gpus), nodes_.gpus));
  }
  nics_of_node_.emplace_back();
  return node_names_.add(name, "node");
}

ByteRate Survey::rate_or_assumed(std::optional<ByteRate> rate, int count) {
  check_cable_count(all_cables_ += count);
  cables_without_rate_ += rate ? 0 : count;
  return rate.value_or(nodes_.nic_rate);
}

void Survey::add_nics(int node, int to_switch, std::optional<ByteRate> rate, int count) {
  std::vector<NicPort>& nics = nics_of_node_[node];
  if (nics.size() + count > Nodes::most_in_a_node) {
    throw InputError(fmt::format("node {} has more than the limit of {} NICs", quote(node_names_.all()[node]),
                                 with_commas(Nodes::most_in_a_node)));
  }
  nics.insert(nics.end(), count, {to_switch, rate_or_assumed(rate, count)});
}

void Survey::add_cables(int one_switch, int other_switch, std::optional<ByteRate> rate, int count) {
  if (one_switch == other_switch) {
    throw InputError(
        fmt::format("switch {} is joined to itself; remove that link", quote(switches_.all()[one_switch])));
  }
  cables_.insert(cables_.end(), count, {one_switch, other_switch, rate_or_assumed(rate, count)});
}

void Survey::join(const std::string& one, const std::string& other, std::optional<ByteRate> rate, int count) {
  for (const std::string& name : {one, other}) {
    if (find_switch(name).has_value() != find_node(name).has_value()) {
      continue;
    }
    if (find_switch(name)) {
      throw InputError(fmt::format("{} is both a node and a switch; rename one", quote(name)));
    }
    std::vector<std::string> known = switches_.all();
    known.insert(known.end(), node_names_.all().begin(), node_names_.all().end());
    throw InputError(fmt::format("{} is neither a node nor a switch; {}", quote(name), suggest(name, known)));
  }
  if (find_switch(one) && find_switch(other)) {
    add_cables(*find_switch(one), *find_switch(other), rate, count);
  } else if (find_switch(other)) {
    add_nics(*find_node(one), *find_switch(other), rate, count);
  } else if (find_switch(one)) {
    add_nics(*find_node(other), *find_switch(one), rate, count);
  } else {
    throw InputError(
        fmt::format("{} and {} are both nodes; put a switch between them", quote(one), quote(other)));
  }
}

void Survey::note_that_cables_are_listed() {
  lists_cables_ = true;
  if (spec_.oversubscription != 1 || spec_.tier_oversubscription) {
    notes_.emplace_back("it lists every cable, so cluster.fabric's oversubscription has no effect");
  }
  if (cables_without_rate_ > 0) {
    notes_.push_back(fmt::format("{} cables have no rate; they are taken to run at cluster.nic_bandwidth",
                                 with_commas(static_cast<double>(cables_without_rate_))));
  }
}

std::vector<int> Survey::levels() const {
  std::vector<Graph::Edge> edges;
  for (const Cable& cable : cables_) {
    edges.push_back({cable.a, cable.b});
  }
  std::vector<int> leaves;
  for (const std::vector<NicPort>& nics : nics_of_node_) {
    for (const NicPort& nic : nics) {
      leaves.push_back(nic.leaf);
    }
  }
  std::sort(leaves.begin(), leaves.end());
  leaves.erase(std::unique(leaves.begin(), leaves.end()), leaves.end());
  std::vector<int> levels = Graph(static_cast<int>(switches_.all().size()), edges).distances_from(leaves);
  // A switch that no NIC reaches is at least no leaf.
  std::replace(levels.begin(), levels.end(), Graph::unreachable, 1);
  return levels;
}

void Survey::note_nics(Fabric& fabric) const {
  const int most = fabric.most_nics();
  std::vector<std::string> short_of_nics;
  for (int node = 0; node < fabric.nodes(); ++node) {
    if (static_cast<int>(nics_of_node_[node].size()) < most) {
      short_of_nics.push_back(fabric.node_names[node]);
    }
  }
  if (!short_of_nics.empty()) {
    fabric.notes.push_back(fmt::format("{} nodes have fewer than {} NICs, which their GPUs share: {}",
                                       short_of_nics.size(), most, quote(compress_hostlist(short_of_nics))));
  }
  if (most != nodes_.nics) {
    fabric.notes.push_back(fmt::format("it gives a node {} NICs, so cluster.nics_per_node ({}) has no effect",
                                       most, nodes_.nics));
  }
  if (cables_without_rate_ > 0) {
    return;
  }
  for (const NicPort& nic : fabric.nics) {
    fabric.stated_nic_rate = std::max(nic.rate, fabric.stated_nic_rate.value_or(nic.rate));
  }
  if (fabric.stated_nic_rate != nodes_.nic_rate) {
    fabric.notes.push_back(fmt::format("it gives a NIC {}, so cluster.nic_bandwidth ({}) has no effect",
                                       pretty(*fabric.stated_nic_rate), pretty(nodes_.nic_rate)));
  }
}

Fabric Survey::assemble() const {
  if (nics_of_node_.empty()) {
    throw InputError("it has no nodes; list the nodes, and the switches that they plug into");
  }
  const std::vector<int> level_of = levels();
  std::vector<int> by_level(level_of.size());
  std::iota(by_level.begin(), by_level.end(), 0);
  std::stable_sort(by_level.begin(), by_level.end(),
                   [&](int one, int other) { return level_of[one] < level_of[other]; });

  Fabric fabric;
  std::vector<DeviceId> device_of(level_of.size());
  for (const int listed : by_level) {
    device_of[listed] = fabric.add_switches(level_of[listed], 1);
    fabric.switch_names.push_back(switches_.all()[listed]);
  }
  for (const Cable& cable : cables_) {
    fabric.connect(device_of[cable.a], device_of[cable.b], cable.rate);
  }
  fabric.node_names = node_names_.all();
  for (const std::vector<NicPort>& nics : nics_of_node_) {
    if (nics.empty()) {
      throw InputError(fmt::format("node {} has no link to a switch; add one, or remove the node",
                                   quote(fabric.node_names[fabric.nodes()])));
    }
    for (const NicPort& nic : nics) {
      fabric.nics.push_back({device_of[nic.leaf], nic.rate});
    }
    fabric.close_node();
  }
  fabric.block_starts = block_starts_;
  fabric.lists_cables = lists_cables_;
  fabric.notes = notes_;
  note_nics(fabric);
  return fabric;
}

}  // namespace lockstep::topology
