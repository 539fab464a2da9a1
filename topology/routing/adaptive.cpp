// Adaptive routing at its best: traffic spreads over every shortest path in proportion to what is alive.
#include <unordered_map>
#include <utility>

#include "topology/routing/pools.hpp"
#include "topology/routing/spreader.hpp"
#include "topology/routing/switching.hpp"

namespace lockstep::topology {
namespace {

class Adaptive final : public Switching {
 public:
  Adaptive(const Network& network, LinkTable& table)
      : network_(network),
        pools_(pool_switches(network)),
        first_link_(static_cast<LinkId>(table.links().size())),
        paths_(pools_.graph(first_link_)),
        spreader_(paths_) {
    for (const Pools::Bundle& bundle : pools_.bundles) {
      table.add_pool(bundle.member, bundle.capacity, bundle.can_limit);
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
    return spreader_.spread_all(senders, receivers, loads);
  }

  std::string link_name(LinkId link) const override {
    const Pools::Bundle& bundle = pools_.bundles[(link - first_link_) / 2];
    const bool backward = LinkTable::runs_backward(link);
    return pools_.name(backward ? bundle.b : bundle.a, network_) + " -> " +
           pools_.name(backward ? bundle.a : bundle.b, network_);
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
      route.switches = spreader_.spread(from, to, route_loads_);
      route.end = route_loads_.size();
    }
    return route;
  }

  const Network& network_;
  Pools pools_;
  LinkId first_link_;
  ShortestPaths paths_;
  Spreader spreader_;
  std::unordered_map<std::int64_t, Route> routes_;
  std::vector<LinkLoad> route_loads_;
};

}  // namespace

std::unique_ptr<Switching> adaptive_switching(const Network& network, LinkTable& table) {
  return std::make_unique<Adaptive>(network, table);
}

}  // namespace lockstep::topology
