// Pausers that are kept up change by change, against the rule applied to all transfers afresh.
#include "sim/replay/pauses.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/random.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

constexpr int pausing_stages = 4;
constexpr int links_in_a_stage = 5;
/// The first few are scale-up links.
constexpr int all_links = (pausing_stages + 1) * links_in_a_stage;

int stage_of_link(int link) {
  return link < links_in_a_stage ? topology::Link::no_stage : link / links_in_a_stage - 1;
}

/// Capacities, weights and limits are powers of two, so that sums of rates are exact.
double power_of_two(Random& random, int lowest, int highest) {
  return std::ldexp(1, lowest + random.below(highest - lowest + 1));
}

struct Running {
  sim::Footprint footprint;
  double limit = 0;
};

struct Crowding {
  std::vector<double> capacities;
  std::map<int, Running> running;

  double lone_rate(const Running& transfer, const sim::Flows::Use& use) const {
    double rate = transfer.limit;
    for (const sim::Flows::Use& other : transfer.footprint.held) {
      if (other.link == use.link || !transfer.footprint.independent) {
        rate = std::min(rate, capacities[other.link] / other.weight);
      }
    }
    return rate;
  }

  bool may_fill(int link) const {
    double demand = 0;
    for (const auto& [channel, transfer] : running) {
      for (const sim::Flows::Use& use : transfer.footprint.held) {
        demand += use.link == link ? use.weight * lone_rate(transfer, use) : 0;
      }
    }
    return demand >= capacities[link];
  }

  /// Those of the channel's first flow.
  std::span<const sim::Flows::Use> uses_of(int channel) const {
    const sim::Footprint& footprint = running.at(channel).footprint;
    return std::span(footprint.held).first(footprint.independent ? 1 : footprint.held.size());
  }

  std::set<int> pausers_of(int channel) const {
    std::set<int> pausers;
    for (const auto& [other, transfer] : running) {
      for (const int queue : transfer.footprint.queues) {
        for (const int link : transfer.footprint.bottlenecks) {
          if ((other != channel || transfer.footprint.independent) &&
              std::ranges::count(uses_of(channel), queue, &sim::Flows::Use::link) > 0 &&
              stage_of_link(queue) < stage_of_link(link) && may_fill(link)) {
            pausers.insert(link);
          }
        }
      }
    }
    return pausers;
  }

  Running random_transfer(Random& random) const {
    Running transfer{{.independent = random.below(4) == 0}, power_of_two(random, -2, 2)};
    sim::Footprint& footprint = transfer.footprint;
    for (int link = 0; link < all_links; ++link) {
      if (random.below(4) == 0 || (footprint.held.empty() && link == all_links - 1)) {
        footprint.held.push_back({link, power_of_two(random, -1, 1)});
        for (std::vector<int>* links : {&footprint.bottlenecks, &footprint.queues}) {
          links->insert(links->end(), link < links_in_a_stage ? 0 : random.below(2), link);
        }
      }
    }
    std::ranges::stable_sort(footprint.held, {},
                             [&](const sim::Flows::Use& use) { return capacities[use.link] / use.weight; });
    return transfer;
  }
};

TEST_CASE("a transfer is paused by the links that may fill ahead of the queues that it meets", "[pauses]") {
  constexpr int channels = 16;
  Random random(1, "pauses");
  Crowding crowding;
  sim::Flows flows;
  std::vector<int> stages(all_links);
  std::ranges::generate(stages, [&] {
    return stage_of_link(flows.add_link({crowding.capacities.emplace_back(power_of_two(random, 0, 2))}));
  });
  sim::Pauses pauses(flows, stages, channels);
  std::map<int, std::vector<int>> known;
  const auto ask = [&](int channel) {
    known[channel] = pauses.pausers_of(channel, crowding.uses_of(channel));
  };

  size_t found = 0;
  for (int round = 0; round < 500; ++round) {
    for (int changes = 1 + random.below(4); changes > 0; --changes) {
      if (const int channel = random.below(channels); crowding.running.contains(channel)) {
        pauses.end(channel);
        crowding.running.erase(channel);
        known.erase(channel);
      } else {
        const Running& transfer = crowding.running[channel] = crowding.random_transfer(random);
        pauses.start(channel, transfer.footprint, {transfer.limit});
      }
    }
    pauses.settle(ask);

    // The same transfers, started in another order, have the same pausers in the same order.
    sim::Pauses afresh(flows, stages, channels);
    for (const auto& [channel, transfer] : crowding.running) {
      afresh.start(channel, transfer.footprint, {transfer.limit});
    }
    afresh.settle([](int /*channel*/) {});
    for (const auto& [channel, transfer] : crowding.running) {
      if (!known.contains(channel)) {
        ask(channel);
      }
      REQUIRE(std::set(known[channel].begin(), known[channel].end()) == crowding.pausers_of(channel));
      REQUIRE(known[channel] == afresh.pausers_of(channel, crowding.uses_of(channel)));
      found += known[channel].size();
    }
  }
  CHECK(found > 1000);
}

}  // namespace
}  // namespace lockstep::test
