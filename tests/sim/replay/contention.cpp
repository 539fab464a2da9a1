// Transfers that meet on a link, against hand calculation.
#include <set>

#include "sim/jobs.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using topology::LinkRole;
using Kind = workloads::CollectiveKind;

/// One GPU and NIC a node, so that a second is 50 GB on any cable.
const std::string single = R"("gpus_per_node": 1, )";
constexpr double second = nic_rate;

TEST_CASE("two flows hashed to one link take twice as long", "[contention]") {
  const std::string cluster = single + R"("gpus": 16, "fabric": {"switch_ports": 8, "routing": "ecmp"})";
  sim::Machine machine = h100_machine(cluster);
  const auto links_of = [&](int from, int to) {
    std::vector<topology::LinkLoad> loads;
    machine.router->route(from, to, 1, loads);
    std::set<int> links;
    for (const auto& load : loads) {
      links.insert(load.link);
    }
    return links;
  };
  std::set<bool> outcomes;
  for (int to = 5; to < 16; ++to) {
    std::set<int> both = links_of(0, 4);
    std::set<int> other = links_of(1, to);
    both.merge(other);
    const bool collide = !other.empty();
    const auto trace = TraceBuilder(16).send(0, 4, second).send(1, to, second).trace;
    CHECK_THAT(sim::replay(trace, machine).time.value, near(collide ? 2 : 1));
    outcomes.insert(collide);
  }
  CHECK(outcomes.size() == 2);
}

TEST_CASE("a 4:1 core limits an all-to-all", "[contention]") {
  // Each of a leaf's 8 GPUs sends 24/32 of its buffer through the leaf's 2 uplinks, of which the second adds
  // 90%.
  sim::Machine machine =
      h100_machine(single + R"("gpus": 32, "fabric": {"nodes_per_leaf": 8, "oversubscription": 4})");
  const auto trace = TraceBuilder(32).collective(Kind::AllToAll, second).trace;
  CHECK_THAT(sim::replay(trace, machine).time.value, near(8 * 24.0 / 32 / 1.9));
}

TEST_CASE("data-parallel and pipeline traffic share a NIC evenly", "[contention]") {
  // The ring needs rank 0's NIC for 3 s and the send for 1 s, however many flows ECMP cuts them into.
  const std::string fabric = GENERATE("{}", R"({"routing": "ecmp", "flows_per_pair": 16})");
  sim::Machine machine = h100_machine(single + R"("gpus": 5, "fabric": )" + fabric);
  const auto trace =
      TraceBuilder(5).collective(Kind::AllGather, 4 * second, {0, 1, 2, 3}, 1).send(0, 4, second).trace;
  const sim::Replay replay = sim::replay(trace, machine, {.recorded_ranks = {4}});
  CHECK_THAT(replay.spans.at(0).end.value, near(2));
  CHECK_THAT(replay.time.value, near(4));
}

TEST_CASE("sends beside an all-to-all delay only the links that they cross", "[contention]") {
  // Alone it takes 3 s. Each send adds 0.5 s to one NIC, at different times. Lock step would give 4 s.
  sim::Machine machine = h100_machine(single + R"("gpus": 5)");
  const auto trace = TraceBuilder(5)
                         .collective(Kind::AllToAll, 4 * second, {0, 1, 2, 3}, 1)
                         .send(0, 4, second / 2)
                         .send(1, 4, second / 2)
                         .trace;
  CHECK_THAT(sim::replay(trace, machine).time.value, near(3.5));
}

TEST_CASE("traffic between the rails of a rail-only fabric is charged to NVLink", "[contention]") {
  sim::Machine machine =
      h100_machine(R"("gpus": 16, "scale_up_bandwidth": "25GB/s", "fabric": {"kind": "rail-only"})");
  const sim::Replay along = sim::replay(TraceBuilder(16).send(0, 8, second).trace, machine);
  CHECK_THAT(along.time.value, near(1));
  CHECK(bytes_on(LinkRole::ScaleUp, along, machine) == 0);
  const sim::Replay across = sim::replay(TraceBuilder(16).send(0, 9, second).trace, machine);
  CHECK_THAT(across.time.value, near(2));
  CHECK_THAT(bytes_on(LinkRole::ScaleUp, across, machine), near(2 * second));
}

TEST_CASE("background traffic takes its rate from each NIC, up to a fair half", "[contention]") {
  sim::Machine machine = h100_machine(single + R"("gpus": 2)");
  const auto trace = TraceBuilder(2).send(0, 1, second).trace;
  CHECK_THAT(sim::replay(trace, machine, {.background_per_nic = {10e9}}).time.value, near(1.25));
  CHECK_THAT(sim::replay(trace, machine, {.background_per_nic = {90e9}}).time.value, near(2));
}

}  // namespace
}  // namespace lockstep::test
