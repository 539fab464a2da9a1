// Clusters that are not eight GPUs on NVLink with a NIC each, and jobs placed on them.
#include <algorithm>

#include "sim/jobs.hpp"
#include "support/test.hpp"

namespace lockstep::sim {
namespace {

using test::contains;
using test::h100_machine;
using test::near;
using test::nic_rate;
using test::TraceBuilder;
using workloads::CollectiveKind;

constexpr double buffer = 1e12;

/// As nccl-tests reports it for a ring all-gather over the whole job.
double bus_bandwidth(const std::string& cluster_keys) {
  Machine machine = h100_machine(cluster_keys);
  const int ranks = machine.cluster.gpus;
  const auto trace = TraceBuilder(ranks).collective(CollectiveKind::AllGather, buffer).trace;
  return buffer * (ranks - 1) / ranks / test::replay_rings(trace, machine).time.value;
}

TEST_CASE("without NVLink a ring runs at the rate of PCIe", "[odd-clusters]") {
  CHECK_THAT(bus_bandwidth(R"("gpus": 8, "scale_up": "pcie")"), near(63e9, 1e-4));
  // One edge in eight leaves the node instead.
  CHECK_THAT(bus_bandwidth(R"("gpus": 16, "scale_up": "pcie")"), near(63e9 * 8 / 7, 1e-4));
}

TEST_CASE("a ring across nodes runs at the rate of a node's NICs together", "[odd-clusters]") {
  CHECK_THAT(bus_bandwidth(R"("gpus": 18, "gpus_per_node": 6)"), near(6 * nic_rate, 1e-4));
  CHECK_THAT(bus_bandwidth(R"("gpus": 24, "nics_per_node": 4)"), near(4 * nic_rate, 1e-4));
}

TEST_CASE("two GPUs on one NIC share it", "[odd-clusters]") {
  Machine machine = h100_machine(R"("gpus": 16, "nics_per_node": 4, "pxn": false)");
  const auto seconds_beside = [&](int neighbour) {
    return replay(TraceBuilder(16).send(0, 8, nic_rate).send(neighbour, 12, nic_rate).trace, machine)
        .time.value;
  };
  CHECK_THAT(seconds_beside(1), near(2, 1e-4));
  CHECK_THAT(seconds_beside(2), near(1, 1e-4));
}

TEST_CASE("a last leaf that is half full has a full leaf's uplinks for half the nodes", "[odd-clusters]") {
  // Four nodes a leaf, and uplinks as wide as one NIC.
  Machine machine = h100_machine(
      R"("gpus": 10, "gpus_per_node": 1, "fabric": {"nodes_per_leaf": 4, "oversubscription": 4})");
  const auto full = TraceBuilder(10).send(0, 4, nic_rate).send(1, 5, nic_rate).send(2, 6, nic_rate);
  CHECK_THAT(replay(full.trace, machine).time.value, near(3, 1e-4));
  const auto half = TraceBuilder(10).send(8, 0, nic_rate).send(9, 4, nic_rate);
  CHECK_THAT(replay(half.trace, machine).time.value, near(2, 1e-4));
}

TEST_CASE("a domain wider than a node keeps a ring off the NICs", "[odd-clusters]") {
  CHECK_THAT(bus_bandwidth(R"("gpus": 72, "gpus_per_node": 4, "domain_gpus": 72)"),
             near(test::nvlink_rate, 1e-4));
}

TEST_CASE("ranks fill the nodes that are listed, named or drawn", "[placement]") {
  const auto gpus_with = [](const std::string& keys) {
    return h100_machine(R"("gpus": 5, "gpus_per_node": 2, "installed_gpus": 200, )" + keys).gpu_of_rank;
  };
  CHECK(gpus_with(R"("placement": "packed")") == std::vector{0, 1, 2, 3, 4});
  CHECK(gpus_with(R"("placement": [7, 2, 3])") == std::vector{14, 15, 4, 5, 6});
  CHECK(gpus_with(R"("nodelist": "node7,node[2-3]")") == std::vector{14, 15, 4, 5, 6});
  const std::vector<int> drawn = gpus_with(R"("placement": "random")");
  CHECK((drawn[0] % 2 == 0 && drawn[1] == drawn[0] + 1));
  CHECK(*std::max_element(drawn.begin(), drawn.end()) > 5);
  CHECK_THAT(test::refusal([&] { gpus_with(R"("nodelist": "node[98-100]")"); }), contains("\"node100\""));
  CHECK_THAT(test::refusal([&] { gpus_with(R"("placement": [1, 1, 2])"); }), contains("listed twice"));
}

TEST_CASE("slow NICs, links and switches divide the rate of what crosses them", "[degraded]") {
  const platforms::Degraded degraded =
      GENERATE(platforms::Degraded{.slow_nics = {{1, 0, 3}}},
               platforms::Degraded{.slow_links = {{"leaf0 -> node0/nic0", 3}}},
               platforms::Degraded{.slow_switches = {{"leaf0", 3}}});
  Machine machine = h100_machine(R"("gpus": 16)", "ideal", degraded);
  CHECK_THAT(replay(TraceBuilder(16).send(0, 8, nic_rate).trace, machine).time.value, near(3, 1e-4));
}

TEST_CASE("a slow NIC outside the job is pointed out", "[degraded]") {
  const Machine machine =
      h100_machine(R"("gpus": 8, "installed_gpus": 16)", "ideal", {.slow_nics = {{0, 0, 2}, {1, 0, 2}}});
  REQUIRE(machine.warnings.size() == 1);
  CHECK_THAT(machine.warnings[0], contains("node 1"));
}

}  // namespace
}  // namespace lockstep::sim
