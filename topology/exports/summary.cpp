#include "topology/exports/summary.hpp"

#include <algorithm>
#include <map>

#include "topology/graph/max_flow.hpp"
#include "topology/routing/pools.hpp"
#include "topology/routing/shortest_paths.hpp"

namespace lockstep::topology {
namespace {

void count_parts(const Network& network, Summary& summary) {
  summary.switches = static_cast<int>(network.switches().size());
  for (const Switch& each : network.switches()) {
    while (static_cast<int>(summary.levels.size()) <= each.level) {
      summary.levels.push_back({level_name(static_cast<int>(summary.levels.size()))});
    }
    ++summary.levels[each.level].switches;
  }
  std::map<std::string, size_t> tier_by_name;
  const auto count = [&](CableId cable) {
    const auto [entry, is_new] = tier_by_name.try_emplace(network.tier_of(cable), summary.tiers.size());
    if (is_new) {
      summary.tiers.push_back({entry->first});
    }
    ++summary.cables;
    ++summary.tiers[entry->second].cables;
    summary.tiers[entry->second].bandwidth += network.cables()[cable].capacity();
  };
  for (int nic = 0; nic < network.nics(); ++nic) {
    count(network.nic_cable(nic));
  }
  for (CableId cable = 0; cable < network.nic_cable(0); ++cable) {
    count(cable);
  }
}

void measure_bisection(const Network& network, const Pools& pools, Summary& summary) {
  const auto source = static_cast<int>(pools.members.size());
  const int sink = source + 1;
  std::map<std::pair<int, int>, double> feeds;
  ByteRate first_half;
  ByteRate second_half;
  for (int nic = 0; nic < network.nics(); ++nic) {
    const Cable& cable = network.cables()[network.nic_cable(nic)];
    const bool sends = nic < network.first_nic(network.nodes().count / 2);
    feeds[{sends ? source : sink, network.leaf_of(nic)}] += cable.capacity().value;
    (sends ? first_half : second_half) += cable.rate;
  }
  std::vector<Pipe> pipes;
  for (const auto& [ends, capacity] : feeds) {
    pipes.push_back({ends.first, ends.second, capacity});
  }
  for (const Pools::Bundle& bundle : pools.bundles) {
    pipes.push_back({bundle.a, bundle.b, bundle.capacity.value});
  }
  summary.bisection = {max_flow(sink + 1, pipes, source, sink)};
  summary.full_bisection = std::min(first_half, second_half);
}

/// Sums over the NICs that reach one leaf.
struct Reach {
  double nics = 0;
  double hops = 0;
  int most_hops = 0;
  /// On that leaf itself.
  double own_nics = 0;
};

Reach reach_of(const ShortestPaths& paths, const std::vector<double>& nics_on_leaf, double own_nics) {
  Reach reach{.own_nics = own_nics};
  for (DeviceId leaf = 0; leaf < static_cast<int>(nics_on_leaf.size()); ++leaf) {
    if (nics_on_leaf[leaf] > 0 && paths.distance(leaf) != Graph::unreachable) {
      reach.nics += nics_on_leaf[leaf];
      reach.hops += nics_on_leaf[leaf] * (paths.distance(leaf) + 1);
      reach.most_hops = std::max(reach.most_hops, paths.distance(leaf) + 1);
    }
  }
  return reach;
}

void measure_hops(const Network& network, const Pools& pools, Summary& summary, const Progress& progress) {
  std::vector<double> nics_on_leaf(summary.levels.empty() ? 0 : summary.levels.front().switches);
  for (int nic = 0; nic < network.nics(); ++nic) {
    nics_on_leaf[network.leaf_of(nic)] += network.cables()[network.nic_cable(nic)].alive() ? 1 : 0;
  }
  ShortestPaths paths(pools.graph());
  std::map<int, Reach> reach_of_twins;
  double pairs = 0;
  double hops = 0;
  Meter measured(progress, nics_on_leaf.size());
  for (DeviceId leaf = 0; leaf < static_cast<int>(nics_on_leaf.size()); ++leaf, measured.add()) {
    const double own_nics = nics_on_leaf[leaf];
    if (own_nics == 0) {
      continue;
    }
    paths.aim_at(leaf);
    // Leaves without any neighbour are twins too, but do not reach each other.
    if (!reach_of_twins.contains(paths.twin_class()) || paths.graph().arcs(leaf).empty()) {
      reach_of_twins[paths.twin_class()] = reach_of(paths, nics_on_leaf, own_nics);
    }
    // A twin sees the same distances, but for trading places with the leaf that was measured, two hops away.
    const Reach& reach = reach_of_twins[paths.twin_class()];
    pairs += own_nics * (reach.nics - 1);
    hops += own_nics * (reach.hops + 2 * (reach.own_nics - own_nics) - 1);
    summary.most_hops = std::max(summary.most_hops, reach.most_hops);
  }
  summary.mean_hops = pairs > 0 ? hops / pairs : 0;
  summary.most_hops = pairs > 0 ? summary.most_hops : 0;
}

/// With several sites, the bisection is that between the first half of them and the rest.
void add_site_cables(const Network& network, Summary& summary) {
  if (network.sites() == 1) {
    return;
  }
  Summary::Tier& tier = summary.tiers.emplace_back(Summary::Tier{site_tier});
  summary.bisection = {};
  for (const Cable& cable : network.site_cables()) {
    ++tier.cables;
    tier.bandwidth += cable.capacity();
    summary.bisection +=
        cable.a < network.sites() / 2 && cable.b >= network.sites() / 2 ? cable.capacity() : ByteRate{};
  }
}

}  // namespace

Summary summarize(const Network& network, const Prices& prices, const Progress& progress) {
  Summary summary;
  count_parts(network, summary);
  const Pools pools = pool_switches(network);
  measure_bisection(network, pools, summary);
  measure_hops(network, pools, summary, progress);
  add_site_cables(network, summary);
  const int switch_ports = 2 * summary.cables - network.nics();
  summary.cost = {switch_ports * prices.switch_port, summary.cables * prices.cable,
                  prices.nic * network.nics() / network.planes()};
  return summary;
}

}  // namespace lockstep::topology
