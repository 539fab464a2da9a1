#include "topology/routing/network_router.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "topology/network/latency.hpp"
#include "topology/routing/domain_routes.hpp"
#include "topology/routing/gateways.hpp"
#include "topology/routing/lanes.hpp"
#include "topology/routing/link_table.hpp"
#include "topology/routing/site_routes.hpp"
#include "topology/routing/switching.hpp"
#include "topology/routing/twins.hpp"

namespace lockstep::topology {
namespace {

/// The amounts of some terminals, for asking what lies outside a domain.
class DomainTotals {
 public:
  explicit DomainTotals(std::span<const Terminal> terminals) {
    for (const Terminal& terminal : terminals) {
      by_domain_[terminal.domain] += terminal.amount;
    }
    for (const auto& [domain, amount] : by_domain_) {
      total_ += amount;
    }
  }

  bool any_outside(int domain) const { return by_domain_.size() > by_domain_.count(domain); }

  double outside(int domain) const {
    const auto inside = by_domain_.find(domain);
    return inside == by_domain_.end() ? total_ : total_ - inside->second;
  }

 private:
  std::map<int, double> by_domain_;
  double total_ = 0;
};

class NetworkRouter final : public Router {
 public:
  NetworkRouter(Network network, const FabricSpec& spec, std::uint64_t seed, bool pxn)
      : network_(std::move(network)),
        latency_(latency_of(spec)),
        table_(network_, background_of(spec)),
        domains_(network_, table_),
        gateways_(network_, pxn),
        lanes_(network_, spec.routing) {
    for (int nic = 0; nic < network_.nics(); ++nic) {
      table_.add_cable(network_.nic_cable(nic));
    }
    switching_ = spec.routing == Routing::Ecmp ? ecmp_switching(network_, table_, spec.flows_per_pair, seed)
                                               : adaptive_switching(network_, table_, spec);
    sites_.emplace(SiteRoutes::Inside{network_, domains_, gateways_, lanes_, *switching_, latency_}, table_);
  }

  const std::vector<Link>& links() const override { return table_.links(); }
  const std::vector<std::string>& tier_names() const override { return table_.tier_names(); }

  std::string link_name(LinkId link) const override {
    if (links()[link].role == LinkRole::Fabric) {
      return links()[link].joins_sites ? sites_->link_name(link) : switching_->link_name(link);
    }
    return network_.cable_name(table_.cable_of(link), LinkTable::runs_backward(link));
  }

  int domain_of(GpuId gpu) const override { return network_.domain_of(gpu); }
  int site_of(GpuId gpu) const override { return network_.site_of(gpu); }
  int nic_of(GpuId gpu) const override { return network_.nic_of(gpu, 0); }
  bool domains_are_switched() const override { return network_.clique_gpus() == 1; }

  Path route(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads) override {
    if (domain_of(from) == domain_of(to)) {
      domains_.route(from, to, weight, loads);
      return {false, scale_up_latency};
    }
    if (site_of(from) != site_of(to)) {
      return {true, sites_->route(from, to, weight, loads)};
    }
    Seconds slowest;
    for (int lane = 0; lane < network_.lanes(); ++lane) {
      if (const double share = lanes_.share(from, to, lane); share > 0) {
        slowest = std::max(slowest, route_lane(from, to, lane, weight * share, loads));
      }
    }
    return {true, slowest};
  }

  Path route_all_pairs(std::span<const GpuId> gpus, std::span<const double> sent,
                       std::span<const double> received, std::vector<LinkLoad>& loads) override {
    return route_all_pairs_with_progress(gpus, sent, received, loads, {});
  }

  Path route_all_pairs_with_progress(std::span<const GpuId> gpus, std::span<const double> sent,
                                     std::span<const double> received, std::vector<LinkLoad>& loads,
                                     const Progress& progress) override {
    std::vector<Participant> everyone;
    std::map<int, std::vector<Participant>> by_domain;
    for (size_t index = 0; index < gpus.size(); ++index) {
      everyone.push_back({gpus[index], sent[index], received[index]});
      by_domain[domain_of(gpus[index])].push_back(everyone.back());
    }
    std::vector<LinkLoad> parts;
    Path slowest{.leaves_domain = by_domain.size() > 1};
    for (const auto& [domain, participants] : by_domain) {
      if (participants.size() > 1) {
        domains_.route_all(participants, parts);
        slowest.latency = scale_up_latency;
      }
    }
    if (slowest.leaves_domain) {
      std::map<int, std::vector<Participant>> by_site;
      for (const Participant& one : everyone) {
        by_site[site_of(one.gpu)].push_back(one);
      }
      for (size_t index = 0; auto& [site, participants] : by_site) {
        const Progress of_site = nth_portion_of(progress, index++, by_site.size());
        slowest.latency =
            std::max(slowest.latency, route_between_domains(std::move(participants), parts, of_site));
      }
      if (by_site.size() > 1) {
        slowest.latency = std::max(slowest.latency, sites_->route_all(everyone, parts));
      }
    }
    collect(parts);
    sum_.move_to(loads);
    return slowest;
  }

  std::vector<LinkId> twin_links(int rails) const override {
    return find_twin_links(network_, table_, gateways_, *switching_, rails);
  }

 private:
  Terminal terminal(GpuId gpu, int lane, int nic, double amount = 1) const {
    return {gpu, lane, domain_of(gpu), nic, network_.leaf_of(nic), amount};
  }

  /// The next link runs down to the NIC.
  LinkId uplink(int nic) const { return table_.link_of(network_.nic_cable(nic)); }

  /// Returns the time that it adds.
  Seconds relay(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads) const {
    if (from == to) {
      return {};
    }
    domains_.route(from, to, weight, loads);
    return scale_up_latency;
  }

  Seconds route_lane(GpuId from, GpuId to, int lane, double weight, std::vector<LinkLoad>& loads) {
    const auto gateways = gateways_.between(from, to, lane);
    if (!gateways) {
      fail_unreachable(network_, from, to);
    }
    const auto& [exit, entry] = *gateways;
    Seconds time = relay(from, exit.gpu, weight, loads);
    loads.push_back({uplink(exit.nic), weight});
    time += latency_.through(
        switching_->route(terminal(from, lane, exit.nic), terminal(to, lane, entry.nic), weight, loads));
    loads.push_back({uplink(entry.nic) + 1, weight});
    return time + relay(entry.gpu, to, weight, loads);
  }

  /// What crosses the switches, from every sender to every receiver of another domain.
  struct Crossing {
    std::vector<Terminal> senders;
    std::vector<Terminal> receivers;
    Seconds slowest_relay;
  };

  /// GPUs whose lanes are alike are routed together, and the other pairs one by one. Returns the slowest
  /// path's latency.
  Seconds route_between_domains(std::vector<Participant> everyone, std::vector<LinkLoad>& parts,
                                const Progress& progress) {
    Seconds slowest;
    Meter pairs(progress, everyone.size() * everyone.size());
    for (std::span<Participant> left = everyone; !left.empty();) {
      const GpuId first = left.front().gpu;
      const std::span<Participant> others = {
          std::stable_partition(left.begin(), left.end(),
                                [&](const Participant& one) { return lanes_.alike(one.gpu, first); }),
          left.end()};
      const std::span<Participant> alike = left.first(left.size() - others.size());
      for (int lane = 0; lane < network_.lanes(); ++lane) {
        if (const double share = lanes_.share(first, first, lane); share > 0) {
          const Progress of_lane =
              nth_portion_of(pairs.next(alike.size() * alike.size()), lane, network_.lanes());
          slowest = std::max(slowest, route_all_on_lane(alike, lane, share, parts, of_lane));
        }
      }
      pairs.add(alike.size() * alike.size());
      for (const Participant& other : others) {
        for (const Participant& one : alike) {
          if (domain_of(one.gpu) != domain_of(other.gpu)) {
            slowest = std::max({slowest, route(one.gpu, other.gpu, one.sent * other.received, parts).latency,
                                route(other.gpu, one.gpu, other.sent * one.received, parts).latency});
          }
        }
        collect(parts);
        pairs.add(2 * alike.size());
      }
      left = others;
    }
    return slowest;
  }

  Seconds route_all_on_lane(std::span<const Participant> everyone, int lane, double share,
                            std::vector<LinkLoad>& parts, const Progress& progress) {
    // Receivers on one island and rail are reached through the same NICs.
    std::map<std::pair<int, int>, std::vector<Terminal>> destinations;
    for (const Participant& one : everyone) {
      const int nic = network_.nic_of(one.gpu, lane);
      destinations[{gateways_.island_of(nic), gateways_.rail_of(one.gpu)}].push_back(
          terminal(one.gpu, lane, nic, one.received * share));
    }
    // Where a node's NICs share a leaf, all rails start at the same switches, and are routed together.
    std::vector<Crossing> crossings;
    Seconds slowest;
    // The NICs' share of the time matters only where the switches are soon routed.
    constexpr double of_nics = 0.25;
    Meter loaded(portion_of(progress, 0, of_nics), destinations.size());
    for (auto& [destination, receivers] : destinations) {
      Crossing crossing{.receivers = std::move(receivers)};
      slowest = std::max(slowest, load_nics(everyone, crossing, parts));
      collect(parts);
      loaded.add();
      if (!crossings.empty() && start_alike(crossings.back().senders, crossing.senders)) {
        Crossing& joint = crossings.back();
        joint.receivers.insert(joint.receivers.end(), crossing.receivers.begin(), crossing.receivers.end());
        joint.slowest_relay = std::max(joint.slowest_relay, crossing.slowest_relay);
      } else if (!crossing.senders.empty()) {
        crossings.push_back(std::move(crossing));
      }
    }
    const Progress of_switches = portion_of(progress, of_nics, 1 - of_nics);
    for (size_t index = 0; const Crossing& crossing : crossings) {
      const int switches =
          switching_->route_all_with_progress(crossing.senders, crossing.receivers, parts,
                                              nth_portion_of(of_switches, index++, crossings.size()));
      slowest = std::max(slowest, crossing.slowest_relay + latency_.through(switches));
      collect(parts);
    }
    return slowest;
  }

  static bool start_alike(const std::vector<Terminal>& some, const std::vector<Terminal>& others) {
    return std::ranges::equal(some, others, [](const Terminal& one, const Terminal& other) {
      return one.gpu == other.gpu && one.leaf == other.leaf;
    });
  }

  /// Finds the senders of a crossing, and loads the links between its GPUs and its leaves. Returns the
  /// latency of the slowest pair that cannot take part, and is routed alone.
  Seconds load_nics(std::span<const Participant> everyone, Crossing& crossing, std::vector<LinkLoad>& loads) {
    const Terminal& first = crossing.receivers.front();
    const DomainTotals received(crossing.receivers);
    Seconds slowest_alone;
    for (const Participant& one : everyone) {
      const int domain = domain_of(one.gpu);
      if (!received.any_outside(domain)) {
        continue;
      }
      if (const auto exit = gateways_.along(gateways_.rail_of(first.gpu), one.gpu, first.lane,
                                            gateways_.island_of(first.nic))) {
        const double weight = one.sent * received.outside(domain);
        crossing.slowest_relay = std::max(crossing.slowest_relay, relay(one.gpu, exit->gpu, weight, loads));
        loads.push_back({uplink(exit->nic), weight});
        crossing.senders.push_back(terminal(one.gpu, first.lane, exit->nic, one.sent));
        continue;
      }
      // Only dead cables leave a sender without a way in, so these pairs are few.
      for (const Terminal& to : crossing.receivers) {
        if (to.domain != domain) {
          slowest_alone =
              std::max(slowest_alone, route_lane(one.gpu, to.gpu, first.lane, one.sent * to.amount, loads));
        }
      }
    }
    const DomainTotals sent(crossing.senders);
    for (const Terminal& to : crossing.receivers) {
      if (sent.any_outside(to.domain)) {
        loads.push_back({uplink(to.nic) + 1, to.amount * sent.outside(to.domain)});
      }
    }
    return slowest_alone;
  }

  /// Moves loads into the running sum.
  void collect(std::vector<LinkLoad>& parts) {
    for (const LinkLoad& part : parts) {
      sum_.add(part.link, part.weight);
    }
    parts.clear();
  }

  Network network_;
  FabricLatency latency_;
  LinkTable table_;
  DomainRoutes domains_;
  Gateways gateways_;
  Lanes lanes_;
  std::unique_ptr<Switching> switching_;
  std::optional<SiteRoutes> sites_;
  LoadSum sum_;
};

}  // namespace

std::unique_ptr<Router> make_router(Network network, const FabricSpec& spec, std::uint64_t seed, bool pxn) {
  return std::make_unique<NetworkRouter>(std::move(network), spec, seed, pxn);
}

}  // namespace lockstep::topology
