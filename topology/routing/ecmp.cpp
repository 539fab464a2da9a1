// Equal-cost multi-path routing: each switch hashes a flow to one of the cables that lead closer, however
// busy or slow it is. So flows collide while other cables idle.
#include <algorithm>

#include "common/random.hpp"
#include "topology/routing/spreader.hpp"
#include "topology/routing/switching.hpp"

namespace lockstep::topology {
namespace {

/// In an exchange of more flows than this, collisions are drawn instead of hashed one by one.
constexpr double most_hashed_flows = 1 << 25;

Graph live_cables(const Network& network, LinkTable& table) {
  std::vector<Graph::Edge> edges;
  const std::span<const Cable> cables = network.fabric_cables();
  for (CableId cable = 0; cable < static_cast<CableId>(cables.size()); ++cable) {
    table.add_cable(cable);
    if (cables[cable].alive()) {
      edges.push_back({cables[cable].a, cables[cable].b, table.link_of(cable)});
    }
  }
  return {static_cast<int>(network.switches().size()), edges};
}

/// Equal amounts of this size would vary as much as these do.
double typical_amount(std::span<const Terminal> terminals) {
  double sum = 0;
  double squares = 0;
  for (const Terminal& terminal : terminals) {
    sum += terminal.amount;
    squares += terminal.amount * terminal.amount;
  }
  return sum > 0 ? squares / sum : 0;
}

class Ecmp final : public Switching {
 public:
  Ecmp(const Network& network, LinkTable& table, int flows_per_pair, std::uint64_t seed)
      : network_(network),
        table_(table),
        flows_(flows_per_pair),
        salt_(Random(seed, "ecmp").bits()),
        paths_(live_cables(network, table)) {}

  int route(const Terminal& from, const Terminal& to, double weight, std::vector<LinkLoad>& loads) override {
    if (from.leaf == to.leaf) {
      return 1;
    }
    const int switches = walk(from, to, 1);
    sum_.move_to(loads, weight / flows_);
    return switches;
  }

  int route_all(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                std::vector<LinkLoad>& loads) override {
    return route_all_with_progress(senders, receivers, loads, {});
  }

  int route_all_with_progress(std::span<const Terminal> senders, std::span<const Terminal> receivers,
                              std::vector<LinkLoad>& loads, const Progress& progress) override {
    if (static_cast<double>(senders.size() * receivers.size()) * flows_ > most_hashed_flows) {
      const Spreader::Scatter scatter{typical_amount(senders) * typical_amount(receivers) / flows_,
                                      Random(salt_, "collisions", senders.front().gpu)};
      return Spreader(paths_, scatter).spread_all(senders, receivers, loads, progress);
    }
    // Flows to one leaf share their choices of cable, which are then listed only once.
    std::vector<Terminal> by_leaf(receivers.begin(), receivers.end());
    std::stable_sort(by_leaf.begin(), by_leaf.end(),
                     [](const Terminal& one, const Terminal& other) { return one.leaf < other.leaf; });
    int switches = 1;
    Meter routed(progress, by_leaf.size());
    for (const Terminal& to : by_leaf) {
      for (const Terminal& from : senders) {
        if (from.domain != to.domain) {
          switches = std::max(switches, walk(from, to, from.amount * to.amount));
        }
      }
      routed.add();
    }
    sum_.move_to(loads, 1.0 / flows_);
    return switches;
  }

  std::string link_name(LinkId link) const override {
    return network_.cable_name(table_.cable_of(link), LinkTable::runs_backward(link));
  }

 private:
  /// Adds `weight` to the links of each of the pair's flows.
  int walk(const Terminal& from, const Terminal& to, double weight) {
    paths_.aim_at(to.leaf);
    const std::uint64_t pair = mix(mix(salt_ + from.lane, from.gpu), to.gpu);
    for (int flow = 0; flow < flows_; ++flow) {
      const std::uint64_t header = mix(pair, flow);
      for (DeviceId here = from.leaf; here != to.leaf;) {
        // Each switch salts the hash with its own number, as real ones do to keep their choices independent.
        const std::span<const Graph::Arc> arcs = paths_.next_arcs(here);
        const Graph::Arc& arc = arcs[(mix(header + here) >> 32) * arcs.size() >> 32];
        sum_.add(arc.link, weight);
        here = arc.to;
      }
    }
    return paths_.distance(from.leaf) + 1;
  }

  const Network& network_;
  const LinkTable& table_;
  int flows_;
  std::uint64_t salt_;
  ShortestPaths paths_;
  LoadSum sum_;
};

}  // namespace

std::unique_ptr<Switching> ecmp_switching(const Network& network, LinkTable& table, int flows_per_pair,
                                          std::uint64_t seed) {
  return std::make_unique<Ecmp>(network, table, flows_per_pair, seed);
}

}  // namespace lockstep::topology
