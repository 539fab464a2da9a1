// Pausers that are kept up change by change, against the rule applied to all transfers afresh.
#include "sim/replay/pauses.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/random.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

constexpr int pausing_stages = 4;
constexpr int links_in_a_stage = 5;

int stage_of_link(int link) {
  return link / links_in_a_stage;
}

/// Links have a capacity of 3, and transfers a lone rate of 1.
struct Crowding {
  std::map<int, sim::Footprint> running;

  static bool crosses(const sim::Footprint& footprint, int link) {
    return std::ranges::count(footprint.held, link, &sim::Flows::Use::link) > 0;
  }

  bool may_fill(int link) const {
    return std::ranges::count_if(running, [&](const auto& each) { return crosses(each.second, link); }) >= 3;
  }

  std::vector<int> pausers_of(int channel) const {
    std::set<int> pausers;
    for (const auto& [other, footprint] : running) {
      for (const int queue : footprint.queues) {
        for (const int link : footprint.bottlenecks) {
          if ((other != channel || footprint.independent) && crosses(running.at(channel), queue) &&
              stage_of_link(queue) < stage_of_link(link) && may_fill(link)) {
            pausers.insert(link);
          }
        }
      }
    }
    return {pausers.begin(), pausers.end()};
  }
};

sim::Footprint random_footprint(Random& random) {
  sim::Footprint footprint{.independent = random.below(4) == 0};
  for (int link = 0; link < pausing_stages * links_in_a_stage; ++link) {
    if (random.below(4) == 0 || (footprint.held.empty() && stage_of_link(link) == pausing_stages - 1)) {
      footprint.held.push_back({link});
      for (std::vector<int>* links : {&footprint.bottlenecks, &footprint.queues}) {
        links->insert(links->end(), random.below(2), link);
      }
    }
  }
  return footprint;
}

TEST_CASE("a transfer is paused by the links that may fill ahead of the queues that it meets", "[pauses]") {
  constexpr int channels = 16;
  sim::Flows flows;
  std::vector<int> stages(static_cast<size_t>(pausing_stages) * links_in_a_stage);
  std::ranges::generate(stages, [&] { return stage_of_link(flows.add_link({3})); });
  sim::Pauses pauses(flows, stages, channels);
  Crowding crowding;
  std::map<int, std::vector<int>> known;
  const auto ask = [&](int channel) {
    known[channel] = pauses.pausers_of(channel, crowding.running.at(channel).held);
    std::ranges::sort(known[channel]);
  };

  Random random(1, "pauses");
  size_t found = 0;
  for (int round = 0; round < 1000; ++round) {
    for (int changes = 1 + random.below(4); changes > 0; --changes) {
      if (const int channel = random.below(channels); crowding.running.contains(channel)) {
        pauses.end(channel);
        crowding.running.erase(channel);
        known.erase(channel);
      } else {
        pauses.start(channel, crowding.running[channel] = random_footprint(random), {1});
      }
    }
    pauses.settle(ask);
    for (const auto& [channel, footprint] : crowding.running) {
      if (!known.contains(channel)) {
        ask(channel);
      }
      REQUIRE(known[channel] == crowding.pausers_of(channel));
      found += known[channel].size();
    }
  }
  CHECK(found > 1000);
}

}  // namespace
}  // namespace lockstep::test
