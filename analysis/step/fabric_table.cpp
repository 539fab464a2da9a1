#include "analysis/step/fabric_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>

#include "common/input/table.hpp"
#include "platforms/cluster_network.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::analysis {
namespace {

struct DeviceRow {
  std::string device;
  double mean_use = 0;
  double peak_use = 0;
  int slow = 0;
  int dead = 0;
  bool limits = false;
};

struct TierRows {
  /// By the device's number.
  std::map<int, DeviceRow> rows;
  std::unordered_map<std::string, DeviceRow*> by_name;
};

/// By their height, and then their name.
using Tiers = std::map<std::pair<int, std::string>, TierRows>;

/// "node3" for "node3/nic0".
std::string owner_of(const std::string& device) {
  return device.substr(0, std::min(device.rfind("/nic"), device.rfind("/gpu")));
}

Tiers rows_of_cables(const topology::Network& network) {
  using topology::LinkRole;
  Tiers tiers;
  for (topology::CableId id = 0; id < std::ssize(network.cables()); ++id) {
    const topology::Cable& cable = network.cables()[id];
    const auto level = [&](topology::DeviceId end) { return network.switches()[end].level; };
    const LinkRole role = network.role_of(id);
    const bool joins_switches = role == LinkRole::Fabric;
    const int lower = joins_switches && level(cable.b) < level(cable.a) ? cable.b : cable.a;
    const int height = static_cast<int>(role) + (joins_switches ? level(cable.a) + level(cable.b) : 0);
    const int number = joins_switches          ? lower
                       : role == LinkRole::Nic ? network.node_of_nic(lower - network.nic_device(0))
                                               : (lower - network.gpu_device(0)) / network.nodes().gpus;
    TierRows& tier = tiers[{height, network.tier_of(id)}];
    DeviceRow& row = tier.rows[number];
    if (row.device.empty()) {
      row.device = joins_switches ? network.device_name(number) : network.node_name(number);
      tier.by_name[row.device] = &row;
    }
    row.slow += cable.alive() && cable.health < 1 ? 1 : 0;
    row.dead += cable.alive() ? 0 : 1;
  }
  for (int site = 0; site < network.sites() && network.sites() > 1; ++site) {
    TierRows& tier = tiers[{std::numeric_limits<int>::max(), topology::site_tier}];
    DeviceRow& row = tier.rows[site] = {fmt::format("site{}", site)};
    tier.by_name[row.device] = &row;
  }
  return tiers;
}

/// A link's name has its two ends, each of which may be a pool of switches.
void add_link(const LinkReport& link, bool limits, Tiers& tiers) {
  constexpr std::string_view arrow = " -> ";
  const size_t middle = link.name.find(arrow);
  const std::string rest = link.name.substr(middle + arrow.size());
  TierRows& tier =
      std::ranges::find(tiers, link.tier, [](const auto& each) { return each.first.second; })->second;
  for (const std::string& end : {link.name.substr(0, middle), rest.substr(0, rest.find(' '))}) {
    for (const std::string& device : topology::expand_hostlist(owner_of(end))) {
      if (const auto found = tier.by_name.find(device); found != tier.by_name.end()) {
        DeviceRow& row = *found->second;
        row.mean_use = std::max(row.mean_use, link.mean_use);
        row.peak_use = std::max(row.peak_use, link.peak_use);
        row.limits = row.limits || limits;
      }
    }
  }
}

}  // namespace

std::string fabric_csv(const Scenario& scenario, const Step& step, const Progress& progress) {
  Tiers tiers = rows_of_cables(build_network(scenario.cluster, scenario.degraded));
  const auto add = [&](const LinkReport& link) {
    const Diagnosis& diagnosis = step.diagnosis;
    add_link(link, diagnosis.held_back_by == Culprit::Link && diagnosis.link->name == link.name, tiers);
  };
  for_each_used_link(step, *step.machine->router, add, progress);
  std::string text = csv_line({"tier", "device", "mean_use", "peak_use", "slow", "dead", "limiting"});
  for (const auto& [place, tier] : tiers) {
    for (const auto& [number, row] : tier.rows) {
      text += csv_line({place.second, row.device, fmt::format("{:.6g}", row.mean_use),
                        fmt::format("{:.6g}", row.peak_use), std::to_string(row.slow),
                        std::to_string(row.dead), row.limits ? "1" : "0"});
    }
  }
  return text;
}

}  // namespace lockstep::analysis
