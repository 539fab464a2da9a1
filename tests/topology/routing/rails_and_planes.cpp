// PXN, planes, spraying and detours, against hand calculation.
#include <numeric>

#include "support/files.hpp"
#include "support/test.hpp"
#include "topology/builders.hpp"

namespace lockstep::topology {
namespace {

using test::Design;
using test::link_named;
using test::Loads;
using test::near;
using test::route;

TEST_CASE("PXN takes a message to the receiver's rail over NVLink", "[routing]") {
  Design design(FabricKind::RailOptimized, 4);
  CHECK(route(*design.router(), 0, 11) == Loads{{"node0/gpu0 -> nvswitch0", 1},
                                                {"nvswitch0 -> node0/gpu3", 1},
                                                {"node0/nic3 -> leaf3", 1},
                                                {"leaf3 -> node1/nic3", 1}});
  const auto without = make_router(design.network(), design.spec, 1, false);
  CHECK(route(*without, 0, 11).contains("node0/nic0 -> leaf0"));
}

TEST_CASE("a GPU keeps its own NIC where PXN has no way to the other", "[routing]") {
  Design design(FabricKind::RailOptimized, 4);
  SECTION("PCIe") {
    design.nodes.scale_up = ScaleUp::Pcie;
  }
  SECTION("another pair") {
    design.nodes.scale_up = ScaleUp::Pairs;
  }
  SECTION("dead parts") {
    design.dead = {GENERATE("node0/nic3 -> leaf3", "node0/gpu3 -> nvswitch0")};
  }
  CHECK(route(*design.router(), 0, 11).contains("node0/nic0 -> leaf0"));
}

TEST_CASE("planes are copies of the fabric that share each NIC's bandwidth", "[routing]") {
  Design design(GENERATE(FabricKind::FatTree, FabricKind::RailOptimized, FabricKind::Dragonfly), 64);
  design.nodes.nics = GENERATE(4, 8);
  const Summary one = design.summary();
  design.spec.planes = 4;
  const Summary four = design.summary();
  CHECK(four.switches == 4 * one.switches);
  CHECK(four.cables == 4 * one.cables);
  CHECK(four.cost.nics == one.cost.nics);
  CHECK_THAT(four.bisection.value, near(one.bisection.value));

  const auto router = design.router();
  int ports = 0;
  for (const auto& [name, weight] : route(*router, 0, 504)) {
    if (name.starts_with("node0/nic0/port")) {
      ++ports;
      CHECK(weight == 0.25);
      CHECK(link_named(*router, name).capacity.value == test::nic_rate / 4);
    }
  }
  CHECK(ports == 4);
}

TEST_CASE("the other planes take over from a dead port evenly", "[routing]") {
  Design design(FabricKind::FatTree, 3, 1);
  design.spec.planes = 4;
  design.dead = {"node1/nic0/port0 -> leaf0"};
  const auto router = design.router();
  const std::vector<GpuId> everyone = {0, 1, 2};
  const std::vector<double> ones(3, 1);
  std::vector<LinkLoad> loads;
  router->route_all_pairs(everyone, ones, ones, loads);
  const Loads all_pairs = test::by_name(*router, loads);
  CHECK_THAT(all_pairs.at("node0/nic0/port0 -> leaf0"), near(1.0 / 4));
  for (const char* port : {"port1 -> leaf1", "port2 -> leaf2", "port3 -> leaf3"}) {
    CHECK_THAT(route(*router, 1, 2).at(std::string("node1/nic0/") + port), near(1.0 / 3));
    CHECK_THAT(all_pairs.at(std::string("node1/nic0/") + port), near(2.0 / 3));
    CHECK_THAT(all_pairs.at(std::string("node0/nic0/") + port), near(1.0 / 3 + 1.0 / 4));
  }
}

TEST_CASE("a slow cable costs adaptive routing its lost rate, and spraying far more", "[routing]") {
  Design design(FabricKind::FatTree, 32, 1);
  design.spec.switch_ports = 16;
  design.spec.spine_ports = 4;
  const auto cables_worth = [&](Routing routing, FlowControl flow_control, double efficiency) {
    design.spec.routing = routing;
    design.spec.flow_control = flow_control;
    design.spec.spreading_efficiency = efficiency;
    Network network = design.network();
    network.degrade(CableFinder(network).link("leaf0 -> spine0").front(), 0.25);
    const Link pool = link_named(*make_router(network, design.spec, 1), "leaf0 -> spine[0-7]");
    CHECK(pool.cables == 8);
    return pool.capacity.value * pool.efficiency / test::nic_rate;
  };
  CHECK_THAT(cables_worth(Routing::Adaptive, FlowControl::EndToEnd, 1), near(7.25));
  CHECK_THAT(cables_worth(Routing::Adaptive, FlowControl::EndToEnd, 0.9), near(1 + 0.9 * 6.25));
  // Lossless, every cable goes at the pace of the slowest. Otherwise the others carry twice as much.
  CHECK_THAT(cables_worth(Routing::Spray, FlowControl::Pfc, 1), near(8 * 0.25));
  CHECK_THAT(cables_worth(Routing::Spray, FlowControl::EndToEnd, 1), near(0.25 + 7 * 0.5));
}

TEST_CASE("non-minimal routing detours what is skewed, and leaves what is even", "[routing]") {
  // Five groups of 16 nodes.
  Design design(FabricKind::Dragonfly, 80, 1);
  design.spec.switch_ports = 8;
  design.spec.nodes_per_pod = 16;
  const auto busiest_global_link = [&](Routing routing, int gpus) {
    design.spec.routing = routing;
    const auto router = design.router();
    std::vector<GpuId> everyone(gpus);
    std::iota(everyone.begin(), everyone.end(), 0);
    const std::vector<double> ones(gpus, 1);
    std::vector<LinkLoad> loads;
    gpus == 1 ? router->route(0, 16, 1, loads) : router->route_all_pairs(everyone, ones, ones, loads);
    double busiest = 0;
    for (const auto& [link, weight] : loads) {
      busiest = std::max(busiest, router->tier_names()[router->links()[link].tier] == "global" ? weight : 0);
    }
    return busiest;
  };
  // One pair, or two groups, have the direct way and three detours.
  CHECK_THAT(busiest_global_link(Routing::NonMinimal, 1), near(1.0 / 4));
  CHECK_THAT(busiest_global_link(Routing::Adaptive, 32), near(256));
  CHECK_THAT(busiest_global_link(Routing::NonMinimal, 32), near(256.0 / 4));
  CHECK_THAT(busiest_global_link(Routing::NonMinimal, 80), near(256));
}

TEST_CASE("Slurm's blocks are the domains, however uneven", "[routing]") {
  const test::ScratchFolder folder;
  Design design(FabricKind::File, 1, 4);
  design.spec.file = folder.write(
      "blocks.conf", "BlockName=a Nodes=a[1-3]\nBlockName=b Nodes=b[1-18]\nBlockName=c Nodes=c[1-20]\n");
  CHECK(design.network().domains() == 41);
  design.nodes.domain_gpus = 72;
  const Network racks = design.network();
  REQUIRE(racks.domains() == 4);
  CHECK(std::vector{racks.gpus_in(0), racks.gpus_in(1), racks.gpus_in(2), racks.gpus_in(3)} ==
        std::vector{12, 72, 72, 8});
  CHECK(route(*design.router(), 12, 83).size() == 2);
  CHECK(route(*design.router(), 11, 15).contains("a3/nic3 -> a"));
}

}  // namespace
}  // namespace lockstep::topology
