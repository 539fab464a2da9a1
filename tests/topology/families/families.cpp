// The families of fabric and their summaries, against published designs and closed forms.
#include <algorithm>
#include <tuple>

#include "common/random.hpp"
#include "support/test.hpp"
#include "topology/builders.hpp"

namespace lockstep::topology {
namespace {

using test::contains;
using test::Design;
using test::near;
using test::nic_rate;

std::vector<int> switches_by_level(const Summary& summary) {
  std::vector<int> counts;
  for (const Summary::Level& level : summary.levels) {
    counts.push_back(level.switches);
  }
  return counts;
}

int most_ports_in_use(const Network& network) {
  std::vector<int> ports(network.devices());
  for (const Cable& cable : network.cables()) {
    ++ports[cable.a];
    ++ports[cable.b];
  }
  return *std::max_element(ports.begin(), ports.begin() + std::ssize(network.switches()));
}

TEST_CASE("a SuperPOD has the switches and cables of NVIDIA's reference architecture", "[families]") {
  using Row = std::pair<int, std::vector<int>>;
  const Row row = GENERATE(Row{2048, {64, 32}}, Row{4096, {128, 128, 64}}, Row{8192, {256, 256, 128}},
                           Row{16384, {512, 512, 256}});
  const int gpus = row.first;
  const Summary summary = Design(FabricKind::RailOptimized, gpus / 8).summary();
  CHECK(switches_by_level(summary) == row.second);
  CHECK(summary.cables == gpus * std::ssize(row.second));
  CHECK(summary.most_hops == 2 * std::ssize(row.second) - 1);
  CHECK_THAT(summary.bisection.value, near(gpus * nic_rate / 2));
}

TEST_CASE("a k-ary fat tree has k^3/4 hosts and 5k^2/4 switches", "[families]") {
  const int k = GENERATE(4, 8, 16);
  const int hosts = k * k * k / 4;
  Design design(FabricKind::FatTree, hosts, 1);
  design.spec.switch_ports = k;
  design.spec.prices = {.switch_port = 100, .cable = 10, .nic = 1};
  const Summary summary = design.summary();
  CHECK(summary.switches == 5 * k * k / 4);
  CHECK(summary.cost.total() == 100 * k * summary.switches + 10 * 3 * hosts + hosts);
  const int on_leaf = k / 2;
  const int in_pod = k * k / 4;
  CHECK_THAT(summary.mean_hops,
             near((on_leaf - 1 + 3.0 * (in_pod - on_leaf) + 5.0 * (hosts - in_pod)) / (hosts - 1)));
}

TEST_CASE("oversubscription thins the top tier, or each tier that is listed", "[families]") {
  Design design(FabricKind::RailOptimized, 1024);
  design.spec.oversubscription = 7;
  CHECK_THAT(design.summary().tiers[1].bandwidth.value, near(8192 * nic_rate));
  CHECK_THAT(design.summary().bisection.value, near(4096 * nic_rate / 7));
  design.spec.tier_oversubscription = {{2}};
  CHECK_THAT(design.summary().tiers[1].bandwidth.value, near(8192 * nic_rate / 2));
  CHECK_THAT(design.summary().bisection.value, near(4096 * nic_rate / 14));
}

TEST_CASE("a rail-only fabric saves the tier that would join its rails", "[families]") {
  const Summary summary = Design(FabricKind::RailOnly, 2048).summary();
  CHECK(switches_by_level(summary) == std::vector{512, 256});
  CHECK_THAT(summary.bisection.value, near(8192 * nic_rate));
}

TEST_CASE("half of a dragonfly's global cables, and a few more, cross its middle", "[families]") {
  // Four groups of 12 NICs, so four cables between each two groups, and four such pairs across.
  Design design(FabricKind::Dragonfly, 48, 1);
  design.spec.switch_ports = 8;
  design.spec.nodes_per_pod = 12;
  const Summary summary = design.summary();
  CHECK(summary.tiers.back().name == "global");
  CHECK(summary.tiers.back().cables == 6 * 4);
  CHECK_THAT(summary.bisection.value, near(4 * 4 * nic_rate));
}

TEST_CASE("a torus is cut twice across its longest side", "[families]") {
  using Row = std::tuple<std::vector<int>, int, int>;
  const auto [sides, across, diameter] =
      GENERATE(Row{{8, 4}, 2 * 4, 4 + 2}, Row{{4, 6, 4}, 2 * 16, 2 + 3 + 2});
  Design design(FabricKind::Torus, across / 2 * *std::max_element(sides.begin(), sides.end()), 1);
  design.spec.dimensions = sides;
  CHECK_THAT(design.summary().bisection.value, near(across * nic_rate));
  CHECK(design.summary().most_hops == diameter + 1);
}

TEST_CASE("a tree of any size keeps within its ports and its full bisection", "[families]") {
  Random random(1, "trees");
  for (int round = 0; round < 150; ++round) {
    Design design(static_cast<FabricKind>(random.below(3)), 2 + random.below(120), 1 + random.below(8));
    design.nodes.nics = 1 + random.below(9);
    design.spec.switch_ports = 4 + random.below(30);
    CAPTURE(name_of(design.spec.kind), design.nodes.count, design.nodes.nics, design.spec.switch_ports);
    CHECK(most_ports_in_use(design.network()) <= design.spec.switch_ports);
    const int half_of_the_nodes = design.nodes.count / 2;
    CHECK_THAT(design.summary().bisection.value, near(half_of_the_nodes * design.nodes.nics * nic_rate));
  }
}

TEST_CASE("a dead spine takes its share of the bisection, but is still paid for", "[families]") {
  Design design(FabricKind::FatTree, 256);
  const double cost = design.summary().cost.total();
  design.dead = {"spine[0-7]"};
  CHECK_THAT(design.summary().bisection.value, near(1024 * nic_rate * 24 / 32));
  CHECK(design.summary().cost.total() == cost);
}

TEST_CASE("a fabric that cannot be cabled says what would work, and that does", "[families]") {
  const auto refusal_of = [](const Design& design) { return test::refusal([&] { design.network(); }); };
  Design design(FabricKind::FatTree, 512);
  SECTION("too many NICs on a leaf") {
    design.spec.nodes_per_leaf = 6;
    CHECK_THAT(refusal_of(design), contains("set switch_ports to 96, or nodes_per_leaf to 4"));
    design.spec.switch_ports = 96;
  }
  SECTION("a pod of part of a leaf") {
    design.spec.nodes_per_leaf = 4;
    design.spec.nodes_per_pod = 10;
    CHECK_THAT(refusal_of(design), contains("such as 12"));
    design.spec.nodes_per_pod = 12;
  }
  SECTION("too many leaves in a pod") {
    design.spec.nodes_per_pod = 256;
    CHECK_THAT(refusal_of(design), contains("set spine_ports to 128"));
    design.spec.spine_ports = 128;
  }
  SECTION("too small a torus") {
    design.spec.kind = FabricKind::Torus;
    design.spec.dimensions = {{4, 4}};
    CHECK_THAT(refusal_of(design), contains("try [8, 8, 8]"));
    design.spec.dimensions = {{8, 8, 8}};
  }
  CHECK(refusal_of(design).empty());
}

}  // namespace
}  // namespace lockstep::topology
