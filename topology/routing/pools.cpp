#include "topology/routing/pools.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "topology/network/hostlist.hpp"
#include "topology/routing/link_table.hpp"

namespace lockstep::topology {
namespace {

/// Fills `members`, and returns the pool of each switch.
std::vector<int> merge_switches(const Network& network, std::vector<std::vector<DeviceId>>& members) {
  const std::vector<Switch>& switches = network.switches();
  std::vector<std::vector<DeviceId>> below(switches.size());
  for (const Cable& cable : network.fabric_cables()) {
    if (switches[cable.a].level < switches[cable.b].level) {
      below[cable.b].push_back(cable.a);
    } else if (switches[cable.b].level < switches[cable.a].level) {
      below[cable.a].push_back(cable.b);
    }
  }
  std::vector<DeviceId> by_level(switches.size());
  std::iota(by_level.begin(), by_level.end(), 0);
  std::stable_sort(by_level.begin(), by_level.end(),
                   [&](DeviceId one, DeviceId other) { return switches[one].level < switches[other].level; });

  std::vector<int> pool_of(switches.size());
  std::map<std::vector<int>, int> pool_over;
  for (const DeviceId device : by_level) {
    std::vector<int>& served = below[device];
    for (int& lower : served) {
      lower = pool_of[lower];
    }
    std::sort(served.begin(), served.end());
    served.erase(std::unique(served.begin(), served.end()), served.end());
    const auto fresh = static_cast<int>(members.size());
    pool_of[device] = served.empty() ? fresh : pool_over.try_emplace(std::move(served), fresh).first->second;
    members.resize(std::max<size_t>(members.size(), pool_of[device] + 1));
    members[pool_of[device]].push_back(device);
  }
  return pool_of;
}

/// Sums up a bundle from the rates of its live cables.
void settle(Pools::Bundle& bundle, const std::vector<double>& rates, const Spreading& spreading) {
  const auto [slowest, fastest] = std::ranges::minmax(rates);
  const double most =
      std::min(fastest, spreading.blind_overload ? *spreading.blind_overload * slowest : fastest);
  double capacity = 0;
  double offered = 0;
  for (const double rate : rates) {
    capacity += rate;
    offered += std::min(rate, most);
  }
  bundle.capacity.value = rounded(capacity);
  bundle.cables = static_cast<int>(rates.size());
  bundle.efficiency = rounded(std::lerp(most, offered, spreading.efficiency) / capacity);
  bundle.width = spreading.blind_overload ? bundle.cables : bundle.capacity.value;
}

std::vector<Pools::Bundle> bundle_cables(const Network& network, const std::vector<int>& pool_of,
                                         const Spreading& spreading) {
  std::vector<Pools::Bundle> bundles;
  std::vector<std::vector<double>> rates;
  std::map<std::pair<int, int>, size_t> bundle_between;
  // Most cables belong to the same bundle as the one before.
  auto entry = bundle_between.end();
  const std::span<const Cable> cables = network.fabric_cables();
  for (CableId id = 0; id < static_cast<CableId>(cables.size()); ++id) {
    const int a = pool_of[cables[id].a];
    const int b = pool_of[cables[id].b];
    if (a == b || !cables[id].alive()) {
      continue;
    }
    if (entry == bundle_between.end() || entry->first != std::pair<int, int>(std::minmax(a, b))) {
      entry = bundle_between.try_emplace(std::minmax(a, b), bundles.size()).first;
    }
    if (entry->second == bundles.size()) {
      bundles.push_back({a, b, id});
      rates.emplace_back();
    }
    rates[entry->second].push_back(cables[id].capacity().value);
  }
  for (size_t index = 0; index < bundles.size(); ++index) {
    settle(bundles[index], rates[index], spreading);
  }
  return bundles;
}

/// Climbs the branches that hang from the rest of the graph by one bundle. Such a bundle cannot limit if it
/// is as wide as all that feeds it from below.
void mark_unlimiting(const Network& network, Pools& pools) {
  constexpr double tolerance = 1e-9;
  std::vector<ByteRate> feed(pools.members.size());
  for (int nic = 0; nic < network.nics(); ++nic) {
    feed[network.leaf_of(nic)] += network.cables()[network.nic_cable(nic)].rate;
  }
  const Graph graph = pools.graph();
  std::vector<bool> climbed(pools.members.size());
  const auto leads_on = [&](const Graph::Arc& arc) { return !climbed[arc.to]; };
  for (int pool = 0; pool < graph.vertices(); ++pool) {
    const std::span<const Graph::Arc> arcs = graph.arcs(pool);
    if (std::count_if(arcs.begin(), arcs.end(), leads_on) != 1) {
      continue;
    }
    const Graph::Arc& up = *std::find_if(arcs.begin(), arcs.end(), leads_on);
    Pools::Bundle& bundle = pools.bundles[up.link / 2];
    bundle.can_limit = bundle.capacity * bundle.efficiency < feed[pool] * (1 - tolerance);
    feed[up.to] += std::min(bundle.capacity, feed[pool]);
    climbed[pool] = true;
  }
}

}  // namespace

std::string Pools::name(int pool, const Network& network) const {
  std::vector<std::string> names;
  for (const DeviceId member : members[pool]) {
    names.push_back(network.device_name(member));
  }
  return compress_hostlist(names);
}

Graph Pools::graph(LinkId first_link) const {
  std::vector<Graph::Edge> edges;
  for (const Bundle& bundle : bundles) {
    edges.push_back({bundle.a, bundle.b, first_link + 2 * static_cast<int>(edges.size()), bundle.width});
  }
  return {static_cast<int>(members.size()), edges};
}

Pools pool_switches(const Network& network, const Spreading& spreading) {
  Pools pools;
  pools.bundles = bundle_cables(network, merge_switches(network, pools.members), spreading);
  mark_unlimiting(network, pools);
  return pools;
}

}  // namespace lockstep::topology
