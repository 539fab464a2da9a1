// The routings that spread traffic over every shortest path: adaptive routing in proportion to what is alive,
// and spraying evenly. Non-minimal routing adds detours to adaptive routing.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "topology/routing/detours.hpp"
#include "topology/routing/pools.hpp"
#include "topology/routing/spreader.hpp"
#include "topology/routing/switching.hpp"

namespace lockstep::topology {
namespace {

/// A fabric that drops packets sends them again by other paths, so a slow cable can be offered more than it
/// carries. The factor comes from the one such case of analysis/measured/contention.csv.
constexpr double lossy_overload = 2;

Spreading spreading_of(const FabricSpec& spec) {
  Spreading spreading{spec.spreading_efficiency};
  if (spec.routing == Routing::Spray) {
    spreading.blind_overload = spec.flow_control == FlowControl::Pfc ? 1 : lossy_overload;
  }
  return spreading;
}

class Adaptive final : public Switching {
 public:
  Adaptive(const Network& network, LinkTable& table, const FabricSpec& spec)
      : network_(network),
        pools_(pool_switches(network, spreading_of(spec))),
        first_link_(static_cast<LinkId>(table.links().size())),
        paths_(pools_.graph(first_link_)),
        spreader_(paths_) {
    for (const Pools::Bundle& bundle : pools_.bundles) {
      // Any link can be paused.
      const bool can_limit = bundle.can_limit || spec.flow_control == FlowControl::Pfc;
      const LinkId link =
          table.add_pool(bundle.member, bundle.capacity, can_limit, bundle.cables, bundle.efficiency);
      const bool is_lateral = table.links()[link].stage == table.links()[link + 1].stage;
      if (spec.routing == Routing::NonMinimal && spec.kind != FabricKind::Torus && is_lateral) {
        (detours_ ? *detours_ : detours_.emplace()).add(bundle.a, bundle.b, link, bundle.width);
      }
    }
  }

  int route(const Terminal& from, const Terminal& to, double weight, std::vector<LinkLoad>& loads) override {
    if (from.leaf == to.leaf) {
      return 1;
    }
    const Route& route = route_between(from.leaf, to.leaf);
    for (size_t index = route.first; index < route.end; ++index) {
      loads.push_back({route_loads_[index].link, route_loads_[index].weight * weight});
    }
    return route.switches;
  }

  int route_all(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                std::vector<LinkLoad>& loads) override {
    return route_all_with_progress(senders, receivers, loads, {});
  }

  int route_all_with_progress(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                              std::vector<LinkLoad>& loads, const Progress& progress) override {
    std::vector<LinkLoad> own;
    int switches = spreader_.spread_all(senders, receivers, own, progress);
    switches += detours_ && detours_->balance(own) ? 1 : 0;
    loads.insert(loads.end(), own.begin(), own.end());
    return switches;
  }

  std::string link_name(LinkId link) const override {
    const Pools::Bundle& bundle = pools_.bundles[(link - first_link_) / 2];
    const bool backward = LinkTable::runs_backward(link);
    return pools_.name(backward ? bundle.b : bundle.a, network_) + " -> " +
           pools_.name(backward ? bundle.a : bundle.b, network_);
  }

  /// Twin leaves must have their bundles to the same pools, and those pools no twins.
  bool add_twins(std::span<const DeviceId> leaves, int rails, std::vector<LinkId>& links) const override {
    std::vector<bool> has_twins(paths_.graph().vertices());
    std::ranges::for_each(leaves, [&](DeviceId leaf) { has_twins[leaf] = true; });
    for (; !leaves.empty(); leaves = leaves.subspan(rails)) {
      const std::span<const Graph::Arc> first = paths_.graph().arcs(leaves.front());
      const auto is_like_first = [&](DeviceId leaf) {
        return std::ranges::equal(paths_.graph().arcs(leaf), first, {}, &Graph::Arc::to, &Graph::Arc::to);
      };
      if (!std::ranges::all_of(leaves.first(rails), is_like_first) ||
          std::ranges::any_of(first, [&](const Graph::Arc& arc) { return has_twins[arc.to]; })) {
        return false;
      }
      for (size_t arc = 0; arc < first.size(); ++arc) {
        for (const int backward : {0, 1}) {
          for (const DeviceId leaf : leaves.first(rails)) {
            links.push_back(paths_.graph().arcs(leaf)[arc].link ^ backward);
          }
        }
      }
    }
    return !detours_;
  }

 private:
  /// A run of `route_loads_`.
  struct Route {
    size_t first = 0;
    size_t end = 0;
    int switches = 0;
  };

  /// 64 MiB of loads. Beyond that, as with a large job scattered at random, the cache starts again.
  static constexpr size_t most_route_loads = size_t{1} << 22;

  const Route& route_between(DeviceId from, DeviceId to) {
    if (route_loads_.size() > most_route_loads) {
      routes_.clear();
      route_loads_.clear();
    }
    const auto [entry, is_new] = routes_.try_emplace(std::int64_t{from} * paths_.graph().vertices() + to);
    Route& route = entry->second;
    if (is_new) {
      route.first = route_loads_.size();
      std::vector<LinkLoad> own;
      route.switches = spreader_.spread(from, to, own);
      route.switches += detours_ && detours_->spread(own) ? 1 : 0;
      route_loads_.insert(route_loads_.end(), own.begin(), own.end());
      route.end = route_loads_.size();
    }
    return route;
  }

  const Network& network_;
  Pools pools_;
  LinkId first_link_;
  ShortestPaths paths_;
  Spreader spreader_;
  std::optional<Detours> detours_;
  std::unordered_map<std::int64_t, Route> routes_;
  std::vector<LinkLoad> route_loads_;
};

}  // namespace

std::unique_ptr<Switching> adaptive_switching(const Network& network, LinkTable& table,
                                              const FabricSpec& spec) {
  return std::make_unique<Adaptive>(network, table, spec);
}

}  // namespace lockstep::topology
