#include "topology/routing/twins.hpp"

#include <algorithm>
#include <optional>

namespace lockstep::topology {
namespace {

/// Every GPU has NICs and a scale-up port of its own, and none needs a detour through another's.
bool has_plain_nodes(const Network& network, const Gateways& gateways) {
  if (network.sites() > 1 || network.clique_gpus() > 1 || !network.port_cable(0) ||
      network.nics() != std::int64_t{network.nodes().all_gpus()} * network.lanes()) {
    return false;
  }
  for (int nic = 0; nic < network.nics(); ++nic) {
    if (gateways.island_of(nic) != gateways.island_of(nic % network.planes())) {
      return false;
    }
  }
  return true;
}

/// In rows. Nothing unless the NICs of each run are all on one leaf, or else on a whole row.
std::optional<std::vector<DeviceId>> twin_leaves(const Network& network, int rails) {
  constexpr int unseen = -1;
  constexpr int shared = -2;
  std::vector<DeviceId> rows;
  std::vector<int> place_of_leaf(network.switches().size(), unseen);
  for (GpuId first = 0; first < network.nodes().all_gpus(); first += rails) {
    for (int lane = 0; lane < network.lanes(); ++lane) {
      const auto leaf_of = [&](int rail) { return network.leaf_of(network.nic_of(first + rail, lane)); };
      const bool is_new = place_of_leaf[leaf_of(0)] == unseen;
      const bool is_shared = leaf_of(1) == leaf_of(0);
      const int row = is_new ? static_cast<int>(rows.size()) : place_of_leaf[leaf_of(0)] / rails * rails;
      for (int rail = 0; rail < rails; ++rail) {
        int& place = place_of_leaf[leaf_of(rail)];
        const int expected = is_shared ? shared : row + rail;
        if (is_new && place == unseen) {
          place = expected;
          rows.insert(rows.end(), is_shared ? 0 : 1, leaf_of(rail));
        }
        if (place != expected || (is_shared && leaf_of(rail) != leaf_of(0))) {
          return std::nullopt;
        }
      }
    }
  }
  return rows;
}

}  // namespace

std::vector<LinkId> find_twin_links(const Network& network, const LinkTable& table, const Gateways& gateways,
                                    const Switching& switching, int rails) {
  if (rails < 2 || network.nodes().gpus % rails != 0 || !has_plain_nodes(network, gateways)) {
    return {};
  }
  std::vector<LinkId> twins;
  const std::optional<std::vector<DeviceId>> leaves = twin_leaves(network, rails);
  if (!leaves || !switching.add_twins(*leaves, rails, twins)) {
    return {};
  }
  twins.reserve(table.links().size());
  const auto add_rows = [&](GpuId first, const auto& cable_of) {
    for (const int backward : {0, 1}) {
      for (GpuId gpu = first; gpu < first + rails; ++gpu) {
        const LinkId link = table.link_of(cable_of(gpu));
        twins.push_back(link == LinkTable::none ? link : link + backward);
      }
    }
  };
  for (GpuId first = 0; first < network.nodes().all_gpus(); first += rails) {
    add_rows(first, [&](GpuId gpu) { return *network.port_cable(gpu); });
    for (int lane = 0; lane < network.lanes(); ++lane) {
      add_rows(first, [&](GpuId gpu) { return network.nic_cable(network.nic_of(gpu, lane)); });
    }
  }
  for (std::span<const LinkId> rest = twins; !rest.empty(); rest = rest.subspan(rails)) {
    const auto is_like_first = [&](LinkId link) {
      return link != LinkTable::none && table.links()[link] == table.links()[rest.front()];
    };
    if (!std::ranges::all_of(rest.first(rails), is_like_first)) {
      return {};
    }
  }
  return twins;
}

}  // namespace lockstep::topology
