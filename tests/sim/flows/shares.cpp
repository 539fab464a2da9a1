// Rates that are kept up change by change, against those of filling all links from empty.
#include "sim/flows/shares.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <list>
#include <numeric>

#include "common/random.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

struct SeatedFlow {
  std::vector<sim::Flows::Use> uses;
  double limit = 0;
  sim::Flows::Share share;
  sim::Seat seat;
};

/// All levels rise together. A flow stops at its limit, or when a link fills that it crosses or is paused by.
std::vector<double> rates_by_filling(const std::list<SeatedFlow>& flows, std::vector<double> room) {
  std::vector<double> rates(flows.size());
  for (bool any_rising = true; any_rising;) {
    const auto for_each_rising = [&](const auto& visit) {
      for (size_t index = 0; const SeatedFlow& flow : flows) {
        if (double& rate = rates[index++]; rate == 0) {
          visit(flow, rate);
        }
      }
    };
    std::vector<double> claims(room.size());
    for_each_rising([&](const SeatedFlow& flow, double /*rate*/) {
      for (const auto& [link, weight] : flow.uses) {
        claims[link] += weight * flow.share.weight;
      }
    });
    const auto stop_of = [&](const SeatedFlow& flow) {
      double level = flow.limit / flow.share.weight;
      const auto stop_at = [&](int link) {
        level = claims[link] > 0 ? std::min(level, room[link] / claims[link]) : level;
      };
      std::ranges::for_each(flow.uses, stop_at, &sim::Flows::Use::link);
      std::ranges::for_each(flow.share.paused_by, stop_at);
      return level;
    };
    double lowest = std::numeric_limits<double>::infinity();
    for_each_rising(
        [&](const SeatedFlow& flow, double /*rate*/) { lowest = std::min(lowest, stop_of(flow)); });
    std::vector<double> left = room;
    any_rising = false;
    for_each_rising([&](const SeatedFlow& flow, double& rate) {
      rate = stop_of(flow) <= lowest * (1 + 1e-12) ? lowest * flow.share.weight : 0;
      any_rising = any_rising || rate == 0;
      for (const auto& [link, weight] : flow.uses) {
        left[link] -= weight * rate;
      }
    });
    room = left;
  }
  return rates;
}

enum class Mix {
  /// Equal links and weights, so that most flows have several bottlenecks.
  Tied,
  Varied,
  Prioritised,
  Pausing,
  TiedAndPausing,
};

TEST_CASE("rates stay max-min fair while flows come, go and change their shares", "[flows]") {
  const Mix mix = GENERATE(Mix::Tied, Mix::Varied, Mix::Prioritised, Mix::Pausing, Mix::TiedAndPausing);
  const int seed = GENERATE(range(0, 20));
  CAPTURE(mix, seed);
  Random random(seed, "shares");
  const auto about = [&](double value) {
    return mix == Mix::Tied || mix == Mix::TiedAndPausing ? value : value * (0.5 + random.uniform());
  };
  sim::Shares shares;
  std::vector<double> capacities(10 + random.below(30));
  for (double& capacity : capacities) {
    shares.occupancy.links.emplace_back().capacity = capacity = about(5e10);
  }
  std::vector<int> links(capacities.size());
  std::iota(links.begin(), links.end(), 0);
  const auto draw_share = [&] {
    sim::Flows::Share share{about(mix == Mix::Prioritised ? std::pow(1e3, 1 - random.below(3)) : 1)};
    random.shuffle(links);
    share.paused_by.assign(links.begin(), links.begin() + (mix >= Mix::Pausing ? random.below(9) : 0));
    return share;
  };
  std::list<SeatedFlow> flows;
  for (int now = 0; now < 200; ++now) {
    for (auto flow = flows.begin(); flow != flows.end();) {
      const bool leaves = random.below(40) == 0;
      if (leaves) {
        shares.unseat(flow->seat, now);
      }
      flow = leaves ? flows.erase(flow) : std::next(flow);
    }
    for (SeatedFlow& flow : flows) {
      if (random.below(100) == 0) {
        shares.change_share(flow.seat, flow.share = draw_share(), now);
      }
    }
    for (int arrivals = random.below(3); arrivals > 0; --arrivals) {
      SeatedFlow& flow = flows.emplace_back();
      random.shuffle(links);
      for (const int link : std::span(links).first(1 + random.below(4))) {
        flow.uses.push_back({link, about(1)});
      }
      flow.limit = about(5e10) / (1 + random.below(3));
      shares.seat(flow.seat, {flow.uses}, {flow.limit}, flow.share = draw_share(), now);
    }
    shares.solve(now);
    const std::vector<double> expected = rates_by_filling(flows, capacities);
    double worst = 0;
    for (size_t index = 0; const SeatedFlow& flow : flows) {
      worst = std::max(worst, std::abs(flow.seat.rate / expected[index++] - 1));
    }
    REQUIRE(worst < 1e-8);
  }
}

}  // namespace
}  // namespace lockstep::test
