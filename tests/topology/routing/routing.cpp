#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "common/random.hpp"
#include "support/test.hpp"
#include "topology/builders.hpp"

namespace lockstep::topology {
namespace {

using test::contains;
using test::Design;
using test::Loads;
using test::near;

/// Four nodes of one GPU, two on each leaf, under two spines.
Design two_leaves() {
  Design design(FabricKind::FatTree, 4, 1);
  design.spec.switch_ports = 4;
  design.spec.spine_ports = 2;
  design.spec.nodes_per_leaf = 2;
  return design;
}

std::vector<LinkLoad> all_to_all(Router& router, int gpus) {
  std::vector<GpuId> members(gpus);
  std::iota(members.begin(), members.end(), 0);
  const std::vector<double> ones(gpus, 1);
  std::vector<LinkLoad> loads;
  router.route_all_pairs(members, ones, ones, loads);
  return loads;
}

Design random_design(Random& random) {
  Design design(static_cast<FabricKind>(random.below(5)), 2 + random.below(20), 1 + random.below(4));
  design.nodes.nics = 1 + random.below(4);
  design.nodes.scale_up = static_cast<ScaleUp>(random.below(4));
  design.nodes.domain_gpus *= design.nodes.scale_up == ScaleUp::Switch ? 1 + random.below(3) : 1;
  design.spec.switch_ports = design.spec.kind == FabricKind::Torus ? 64 : 8 + random.below(6);
  design.spec.oversubscription = 1 + random.below(3);
  design.spec.routing = static_cast<Routing>(random.below(2));
  design.spec.flows_per_pair = 1 + random.below(3);
  const Network network = design.network();
  if (design.nodes.nics > 1 && random.below(2) == 0) {
    design.dead = {network.cable_name(network.nic_cable(random.below(network.nics())))};
  }
  return design;
}

TEST_CASE("a route in a switched domain is the sender's uplink and the receiver's downlink", "[routing]") {
  Design design(FabricKind::FatTree, 36, 4);
  design.nodes.domain_gpus = 72;
  const auto router = design.router();
  CHECK(test::route(*router, 1, 70) ==
        Loads{{"node0/gpu1 -> nvswitch0", 1}, {"nvswitch0 -> node17/gpu2", 1}});
  CHECK(router->domain_of(72) == 1);
  CHECK(router->domains_are_switched());
}

TEST_CASE("nodes without NVSwitches share what they have", "[routing]") {
  Design design(FabricKind::FatTree, 1, 4);
  SECTION("a mesh divides a GPU's bandwidth among its peers, and detours around a dead link") {
    design.nodes.scale_up = ScaleUp::Mesh;
    CHECK(test::route(*design.router(), 3, 1) == Loads{{"node0/gpu3 -> node0/gpu1", 1}});
    CHECK(test::link_named(*design.router(), "node0/gpu3 -> node0/gpu1").capacity.value ==
          test::nvlink_rate / 3);
    design.dead = {"node0/gpu1 -> node0/gpu3"};
    CHECK(test::route(*design.router(), 3, 1).at("node0/gpu2 -> node0/gpu1") == 0.5);
  }
  SECTION("pairs have a bridge, and PCIe between them") {
    design.nodes.scale_up = ScaleUp::Pairs;
    const auto router = design.router();
    CHECK(test::route(*router, 2, 3) == Loads{{"node0/gpu2 -> node0/gpu3", 1}});
    CHECK(test::route(*router, 1, 2) == Loads{{"node0/gpu1 -> pcie0", 1}, {"pcie0 -> node0/gpu2", 1}});
    CHECK(test::link_named(*router, "node0/gpu1 -> pcie0").capacity == design.nodes.pcie_rate);
  }
}

TEST_CASE("an all-to-all on a torus of chips pays for its mean distance", "[routing]") {
  Design design(FabricKind::FatTree, 16, 4);
  design.nodes.scale_up = ScaleUp::Torus;
  design.nodes.domain_gpus = 64;
  const auto router = design.router();
  // On a ring of 4 the mean distance is 1, so a chip is 3 × 64 hops from all of a 4 × 4 × 4 torus.
  CHECK_THAT(test::by_name(*router, all_to_all(*router, 64)).at("node0/gpu0 -> slice0"), near(3 * 64));
}

TEST_CASE("GPUs map evenly onto NICs", "[routing]") {
  Design design(FabricKind::FatTree, 2, 6);
  SECTION("two GPUs share each") {
    design.nodes.nics = 3;
    const auto router = design.router();
    for (GpuId gpu = 0; gpu < 12; ++gpu) {
      CHECK(router->nic_of(gpu) == gpu / 2);
    }
    CHECK(test::route(*router, 3, 8) == Loads{{"node0/nic1 -> leaf0", 1}, {"leaf0 -> node1/nic1", 1}});
  }
  SECTION("six GPUs stripe over eight") {
    design.nodes.nics = 8;
    const auto router = design.router();
    std::vector<LinkLoad> loads;
    for (GpuId gpu = 0; gpu < 6; ++gpu) {
      router->route(gpu, gpu + 6, 1, loads);
    }
    const Loads named = test::by_name(*router, loads);
    CHECK(named.size() == 16);
    for (const auto& load : named) {
      CHECK(load.second == 6.0 / 8);
    }
  }
}

TEST_CASE("adaptive routing sees a SuperPOD as a tree", "[routing]") {
  Design design(FabricKind::RailOptimized, 2048);
  design.spec.oversubscription = 4;
  design.spec.spreading_efficiency = 1;
  const auto router = design.router();
  CHECK(test::route(*router, 7, 16383) == Loads{{"node0/nic7 -> leaf7", 1},
                                                {"leaf7 -> spine[0-31]", 1},
                                                {"spine[0-31] -> core[0-63]", 1},
                                                {"core[0-63] -> spine[480-511]", 1},
                                                {"spine[480-511] -> leaf511", 1},
                                                {"leaf511 -> node2047/nic7", 1}});
  const Link core = router->links().back();
  CHECK(core.capacity.value == 1024 * test::nic_rate / 4);
  for (const Link& link : router->links()) {
    if (link.can_limit != (router->tier_names()[link.tier] != "leaf-spine")) {
      FAIL("only the non-blocking tier cannot limit");
    }
  }
}

TEST_CASE("latency counts the switches on the way", "[routing]") {
  Design design = two_leaves();
  std::vector<LinkLoad> loads;
  CHECK_THAT(design.router()->route(0, 1, 1, loads).latency.value, near(2.8e-6));
  CHECK_THAT(design.router()->route(0, 2, 1, loads).latency.value, near(3.7e-6));
  design.spec.technology = Technology::Roce;
  CHECK_THAT(design.router()->route(0, 1, 1, loads).latency.value, near(3.6e-6));
  CHECK_THAT(design.router()->route(0, 2, 1, loads).latency.value, near(5.6e-6));
}

TEST_CASE("a rail-only fabric relays between rails over the sender's NVLink", "[routing]") {
  const auto router = Design(FabricKind::RailOnly, 2).router();
  CHECK(test::route(*router, 2, 10) == Loads{{"node0/nic2 -> leaf2", 1}, {"leaf2 -> node1/nic2", 1}});
  CHECK(test::route(*router, 2, 13) == Loads{{"node0/gpu2 -> nvswitch0", 1},
                                             {"nvswitch0 -> node0/gpu5", 1},
                                             {"node0/nic5 -> leaf5", 1},
                                             {"leaf5 -> node1/nic5", 1}});
}

TEST_CASE("traffic on a torus splits over the shortest paths", "[routing]") {
  Design design(FabricKind::Torus, 25, 1);
  design.spec.dimensions = {5, 5};
  const auto router = design.router();
  CHECK(test::route(*router, 0, 4).at("leaf0 -> leaf4") == 1);
  const Loads diagonal = test::route(*router, 0, 6);
  for (const char* link : {"leaf0 -> leaf1", "leaf1 -> leaf6", "leaf0 -> leaf5", "leaf5 -> leaf6"}) {
    CHECK(diagonal.at(link) == 0.5);
  }
  // Each switch is 5 × 6 hops from all others along each axis, and has four links that share them equally.
  std::set<double> weights;
  for (const LinkLoad& load : all_to_all(*router, 25)) {
    if (router->links()[load.link].role == LinkRole::Fabric) {
      weights.insert(load.weight);
    }
  }
  CHECK(weights == std::set{2 * 5 * 6 / 4.0});
}

TEST_CASE("ECMP collides as balls fall into bins", "[routing]") {
  Design design(FabricKind::FatTree, 2048, 1);
  design.spec.routing = Routing::Ecmp;
  const auto router = design.router();
  std::vector<LinkLoad> loads;
  for (GpuId gpu = 0; gpu < 2048; ++gpu) {
    router->route(gpu, (gpu + 32) % 2048, 1, loads);
  }
  std::set<LinkId> used;
  for (const LinkLoad& load : loads) {
    if (router->links()[load.link].role == LinkRole::Fabric) {
      used.insert(load.link);
    }
  }
  // Each leaf hashes 32 flows onto 32 uplinks, and gets 32 over as many downlinks.
  CHECK_THAT(used.size() / 4096.0, near(1 - std::pow(31.0 / 32, 32), 0.04));
  CHECK(test::route(*router, 0, 99) == test::route(*router, 0, 99));
}

TEST_CASE("ECMP cuts a pair into flows that still load its NIC once", "[routing]") {
  Design design = two_leaves();
  design.spec.routing = Routing::Ecmp;
  std::set<Loads> by_seed;
  for (int seed = 0; seed < 20; ++seed) {
    by_seed.insert(test::route(*design.router(seed), 0, 2));
  }
  CHECK(by_seed.size() == 2);

  design.spec.flows_per_pair = 256;
  const Loads loads = test::route(*design.router(), 0, 2);
  CHECK(loads.at("node0/nic0 -> leaf0") == 1);
  CHECK(loads.at("leaf0 -> spine0") + loads.at("leaf0 -> spine1") == 1);
  CHECK_THAT(loads.at("leaf0 -> spine0"), near(0.5, 0.2));
}

TEST_CASE("an all-to-all's collisions are binomial, whether its flows are hashed or too many for that",
          "[routing]") {
  Design design(FabricKind::FatTree, 512, 1);
  design.spec.routing = Routing::Ecmp;
  const int flows = design.spec.flows_per_pair = GENERATE(2, 256);
  const auto router = design.router();
  // Each leaf exchanges 32 × 480 pairs with the others, over 32 cables each way.
  constexpr double mean = 480;
  constexpr double links = 2 * 512;
  double sum = 0;
  double squares = 0;
  for (const LinkLoad& load : all_to_all(*router, 512)) {
    if (router->links()[load.link].role == LinkRole::Fabric) {
      sum += load.weight;
      squares += (load.weight - mean) * (load.weight - mean);
    }
  }
  CHECK_THAT(sum / links, near(mean, 1e-6));
  CHECK_THAT(std::sqrt(squares / links), near(std::sqrt(mean * 31 / 32 / flows), 0.08));
}

TEST_CASE("traffic is routed around what is dead", "[routing]") {
  Design design = two_leaves();
  design.dead = {"spine0"};
  const Link pooled = test::link_named(*design.router(), "leaf0 -> spine[0-1]");
  CHECK(pooled.capacity.value == test::nic_rate);
  CHECK(pooled.can_limit);
  design.spec.routing = Routing::Ecmp;
  design.spec.flows_per_pair = 16;
  CHECK(test::route(*design.router(), 0, 2).at("leaf0 -> spine1") == 1);

  Design rails(FabricKind::RailOptimized, 2);
  rails.dead = {"node1/nic3 -> leaf3"};
  CHECK(test::route(*rails.router(), 3, 11).at("nvswitch1 -> node1/gpu3") == 1);
}

TEST_CASE("a fabric cut in two names the unreachable pair", "[routing]") {
  Design design = two_leaves();
  design.spec.routing = GENERATE(Routing::Adaptive, Routing::Ecmp);
  // Each leaf still has a spine, so only the physical graph shows the cut.
  design.dead = {"leaf0 -> spine0", "spine1 <-> leaf1"};
  const auto router = design.router();
  CHECK(test::route(*router, 0, 1).size() == 2);
  CHECK_THAT(test::refusal<RunError>([&] { test::route(*router, 1, 2); }),
             contains("node1/gpu0 cannot reach node2/gpu0"));
  CHECK_THAT(test::refusal<RunError>([&] { all_to_all(*router, 4); }), contains("cannot reach"));
}

TEST_CASE("every link's name finds its cables again", "[routing]") {
  Design design(FabricKind::RailOptimized, 12, 2);
  design.spec.switch_ports = 8;
  design.spec.routing = GENERATE(Routing::Adaptive, Routing::Ecmp);
  const Network network = design.network();
  const CableFinder finder(network);
  const auto router = design.router();
  for (LinkId link = 0; link < static_cast<LinkId>(router->links().size()); ++link) {
    ByteRate capacity;
    for (const CableId cable : finder.link(router->link_name(link))) {
      capacity += network.cables()[cable].capacity();
    }
    CHECK(capacity == router->links()[link].capacity);
  }
  CHECK_THAT(test::refusal([&] { finder.of_switch("spien1"); }), contains("did you mean \"spine1\""));
  CHECK_THAT(test::refusal([&] { finder.link("leaf0 -> leaf1"); }), contains("no link"));
  CHECK_THAT(test::refusal([&] { finder.link("leaf0"); }), contains("name both ends"));
}

TEST_CASE("routing all pairs at once equals routing each", "[routing]") {
  Random random(GENERATE(range(0, 150)), "test");
  const Design design = random_design(random);
  const auto router = design.router();
  std::vector<GpuId> gpus(design.nodes.all_gpus());
  std::iota(gpus.begin(), gpus.end(), 0);
  random.shuffle(gpus);
  gpus.resize(2 + random.below(static_cast<int>(gpus.size()) - 1));
  std::vector<double> sent;
  std::vector<double> received;
  while (sent.size() < gpus.size()) {
    sent.push_back(random.uniform());
    received.push_back(random.uniform());
  }

  std::vector<LinkLoad> each;
  Seconds slowest;
  for (size_t from = 0; from < gpus.size(); ++from) {
    for (size_t to = 0; to < gpus.size(); ++to) {
      if (from != to) {
        slowest =
            std::max(slowest, router->route(gpus[from], gpus[to], sent[from] * received[to], each).latency);
      }
    }
  }
  std::vector<LinkLoad> together;
  CHECK(router->route_all_pairs(gpus, sent, received, together).latency.value >= slowest.value * (1 - 1e-9));
  std::vector<double> difference(router->links().size());
  for (const LinkLoad& load : each) {
    difference[load.link] += load.weight;
  }
  for (const LinkLoad& load : together) {
    difference[load.link] -= load.weight;
  }
  const auto [least, most] = std::minmax_element(difference.begin(), difference.end());
  CHECK(std::max(-*least, *most) < 1e-8);
}

}  // namespace
}  // namespace lockstep::topology
