// Our flows against hand calculation, and against SimGrid's own transfers.
#include "sim/flows/flows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "common/random.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

struct Message {
  double start = 0;
  double bytes = 0;
  double limit = 0;
  std::vector<int> links;
};

struct Traffic {
  std::vector<double> capacities;
  std::vector<Message> messages;
};

/// Forty messages that overlap in time, each on up to four of eight links.
Traffic random_traffic(std::uint64_t seed) {
  Random random(seed, "traffic");
  Traffic traffic;
  for (int link = 0; link < 8; ++link) {
    traffic.capacities.push_back(1e9 * (1 + random.below(50)));
  }
  for (int message = 0; message < 40; ++message) {
    std::vector<int> links(traffic.capacities.size());
    std::iota(links.begin(), links.end(), 0);
    random.shuffle(links);
    links.resize(1 + random.below(4));
    traffic.messages.push_back(
        {random.uniform(), 1e8 * (1 + random.below(50)), 1e9 * (1 + random.below(30)), links});
  }
  return traffic;
}

std::vector<double> ends_as_flows(const Traffic& traffic) {
  sim::Flows flows;
  for (const double capacity : traffic.capacities) {
    flows.add_link({capacity});
  }
  std::vector<std::vector<sim::Flows::Use>> routes(traffic.messages.size());
  std::vector<double> ends(traffic.messages.size());
  for (size_t index = 0; index < ends.size(); ++index) {
    for (const int link : traffic.messages[index].links) {
      routes[index].push_back({link});
    }
    flows.at({traffic.messages[index].start}, [&, index] {
      const Message& message = traffic.messages[index];
      flows.start({routes[index]}, {message.bytes}, {message.limit},
                  [&, index] { ends[index] = flows.now().value; });
    });
  }
  flows.run();
  return ends;
}

/// Each message has two hosts of its own.
std::string platform_of(const Traffic& traffic) {
  std::string parts;
  std::string routes;
  for (size_t link = 0; link < traffic.capacities.size(); ++link) {
    parts += fmt::format(R"(<link id="{}" bandwidth="{}Bps" latency="0s"/>)", link, traffic.capacities[link]);
  }
  for (size_t index = 0; index < traffic.messages.size(); ++index) {
    parts += fmt::format(R"(<host id="from{0}" speed="1f"/><host id="to{0}" speed="1f"/>)", index);
    routes += fmt::format(R"(<route src="from{0}" dst="to{0}">)", index);
    for (const int link : traffic.messages[index].links) {
      routes += fmt::format(R"(<link_ctn id="{}"/>)", link);
    }
    routes += "</route>";
  }
  return fmt::format(R"(<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
      <platform version="4.1"><zone id="world" routing="Full">{}{}</zone></platform>)",
                     parts, routes);
}

/// A process has one engine, so the stock transfers run in a program of their own: tests/stock_simgrid/.
std::vector<double> ends_as_stock_comms(const Traffic& traffic) {
  const ScratchFolder folder;
  std::vector<std::string> arguments = {folder.write("platform.xml", platform_of(traffic))};
  for (const Message& message : traffic.messages) {
    arguments.push_back(fmt::format("{} {} {}", message.start, message.bytes, message.limit));
  }
  const Outcome outcome = run_built("tests/stock_comms", arguments);
  REQUIRE(outcome.status == 0);
  std::vector<double> ends;
  for (const std::string& line : split(trim(outcome.out), '\n')) {
    ends.push_back(parse_number(line).value());
  }
  return ends;
}

/// Rates are used again only where solving is costly, as it is over so many links.
std::vector<sim::Flows::Use> wide_route(sim::Flows& flows, double capacity) {
  std::vector<sim::Flows::Use> route(64);
  std::ranges::generate(route, [&] { return sim::Flows::Use{flows.add_link({capacity})}; });
  return route;
}

TEST_CASE("flows share max-min fairly, by weight", "[flows]") {
  sim::Flows flows;
  const int link = flows.add_link({12});
  const std::vector<sim::Flows::Use> once = {{link, 1}};
  const std::vector<sim::Flows::Use> thrice = {{link, 3}};
  std::vector<double> ends;
  const auto note_end = [&] { ends.push_back(flows.now().value); };
  // Both run at 3 until the first ends; the second then has the link alone, at 4.
  flows.start({once}, {3}, {100}, note_end);
  flows.start({thrice}, {11}, {100}, note_end);
  flows.run();
  REQUIRE(ends.size() == 2);
  CHECK_THAT(ends[0], near(1));
  CHECK_THAT(ends[1], near(3));
  CHECK_THAT(flows.peak(link).value, near(12));
}

TEST_CASE("flows share bandwidth exactly as SimGrid's own transfers do", "[flows]") {
  const Traffic traffic = random_traffic(GENERATE(range(1, 11)));
  const std::vector<double> ours = ends_as_flows(traffic);
  const std::vector<double> stock = ends_as_stock_comms(traffic);
  REQUIRE(ours.size() == stock.size());
  for (size_t index = 0; index < ours.size(); ++index) {
    CHECK_THAT(ours[index], near(stock[index]));
  }
}

TEST_CASE("rates that are used again give the ends and the peaks that solving gives", "[flows]") {
  const Traffic traffic = random_traffic(GENERATE(range(1, 6)));
  const auto outcome = [&](bool with_identities) {
    sim::Flows flows;
    for (const double capacity : traffic.capacities) {
      flows.add_link({capacity});
    }
    const std::vector<sim::Flows::Use> padding = wide_route(flows, 1e12);
    // Five senders each repeat their message, so that the same few sets of flows keep coming back.
    std::vector<std::vector<sim::Flows::Use>> routes(5);
    std::vector<double> figures(routes.size());
    const std::function<void(size_t, int)> send = [&](size_t index, int left) {
      const Message& message = traffic.messages[index];
      figures[index] = flows.now().value;
      if (left > 0) {
        flows.start({routes[index], padding, with_identities ? index + 1 : 0}, {message.bytes},
                    {message.limit}, [&, index, left] {
                      flows.at(flows.now() + Seconds{traffic.messages[index].start / 10},
                               [&, index, left] { send(index, left - 1); });
                    });
      }
    };
    for (size_t index = 0; index < routes.size(); ++index) {
      for (const int link : traffic.messages[index].links) {
        routes[index].push_back({link});
      }
      send(index, 20);
    }
    flows.run();
    for (int link = 0; link < std::ssize(traffic.capacities); ++link) {
      figures.push_back(flows.peak(link).value);
    }
    return figures;
  };
  const std::vector<double> solved = outcome(false);
  const std::vector<double> recalled = outcome(true);
  for (size_t index = 0; index < solved.size(); ++index) {
    CHECK_THAT(recalled[index], near(solved[index]));
  }
}

TEST_CASE("a link pauses a flow only from when it is full", "[flows]") {
  sim::Flows flows;
  const std::vector<sim::Flows::Use> own = {{flows.add_link({10})}};
  const std::vector<sim::Flows::Use> pausing = {{flows.add_link({10})}};
  Seconds end;
  flows.start({own}, {20}, {100}, {.paused_by = {pausing.front().link}}, [&] { end = flows.now(); });
  flows.start({pausing}, {600}, {6}, [] {});
  flows.at({1}, [&] { flows.start({pausing}, {600}, {6}, [] {}); });
  flows.run();
  CHECK_THAT(end.value, near(1 + (20 - 10) / 5.0));
}

TEST_CASE("a rate is not used again for a flow whose limit is below it", "[flows]") {
  sim::Flows flows;
  const std::vector<sim::Flows::Use> route = wide_route(flows, 10);
  std::vector<double> ends;
  for (double start = 0; const double limit : {100, 50, 2}) {
    flows.at({start}, [&, limit] {
      flows.start({route, {}, 1}, {10}, {limit}, [&] { ends.push_back(flows.now().value); });
    });
    start += 10;
  }
  flows.run();
  CHECK(ends == std::vector{1.0, 11.0, 25.0});
}

TEST_CASE("a flow that has nearly ended may leave its links, and still tells when it arrives", "[flows]") {
  sim::Flows flows(0.25);
  const std::vector<sim::Flows::Use> route = {{flows.add_link({1})}};
  std::pair<Seconds, Seconds> left_and_arrived;
  flows.start({route}, {10}, {1}, [&] { left_and_arrived = {flows.now(), flows.arrival()}; });
  flows.at({9}, [] {});
  flows.run();
  CHECK(left_and_arrived == std::pair(Seconds{9}, Seconds{10}));
}

TEST_CASE("earlier simulations in the process change no bit of a later one", "[flows]") {
  const Traffic traffic = random_traffic(1);
  const std::vector<double> before = ends_as_flows(traffic);
  {
    sim::Flows years;
    years.at({1e9}, [] {});
    years.run();
  }
  {
    sim::Flows abandoned;
    const std::vector<sim::Flows::Use> route = {{abandoned.add_link({1})}};
    abandoned.start({route}, {5}, {1}, [] {});
    abandoned.at({1}, [] { throw RunError("stop"); });
    abandoned.at({2}, [] {});
    CHECK_THROWS_AS(abandoned.run(), RunError);
  }
  CHECK(ends_as_flows(traffic) == before);
}

}  // namespace
}  // namespace lockstep::test
