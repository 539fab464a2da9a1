// Folding before routing.
#include "sim/jobs.hpp"
#include "sim/replay/channels.hpp"
#include "sim/replay/pricing.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using workloads::CollectiveKind;

constexpr double ring_bytes = 1e9;

/// Four nodes of eight. Each node runs a collective, and then each rail an all-gather over the nodes.
workloads::Trace nodes_then_rails(CollectiveKind in_node) {
  workloads::Trace trace{.program_of_rank = std::vector(32, 0), .communicators = {{"node"}, {"rail"}}};
  trace.communicators[0].groups.resize(4);
  trace.communicators[1].groups.resize(8);
  for (int rank = 0; rank < 32; ++rank) {
    trace.communicators[0].groups[rank / 8].push_back(rank);
    trace.communicators[1].groups[rank % 8].push_back(rank);
  }
  trace.blocks = {{"step",
                   {{"inside", workloads::Collective{in_node, 0, {0}}},
                    {"across", workloads::Collective{CollectiveKind::AllGather, 1, {ring_bytes}}}}}};
  return trace;
}

size_t channels_laid(const std::string& fabric, const platforms::Degraded& degraded = {},
                     CollectiveKind in_node = CollectiveKind::AllReduce) {
  sim::Machine machine = h100_machine(R"("gpus": 32, "fabric": )" + fabric, "ideal", degraded);
  const workloads::Trace trace = nodes_then_rails(in_node);
  return lay_channels(trace, sim::Exchanges(trace), machine,
                      sim::Protocol(machine.cluster, tuning_of(machine, true)), {.folds_rails = true})
      .all.size();
}

TEST_CASE("one rail is laid for all that are its copies", "[folding]") {
  const std::string rails = R"({"kind": "rail-optimized", "nodes_per_leaf": 2})";
  CHECK(channels_laid(rails) == 4 + 1);
  CHECK(channels_laid(R"({"kind": "fat-tree", "nodes_per_leaf": 1})") == 4 + 1);
  CHECK(channels_laid(rails, {.slow_gpus = {{13, 1.5}}}) == 4 + 2);

  CHECK(channels_laid(rails, {.slow_nics = {{1, 5, 2}}}) == 4 + 8);
  CHECK(channels_laid(rails, {.slow_switches = {{"leaf3", 2}}}) == 4 + 8);
  CHECK(channels_laid(R"({"kind": "rail-optimized", "nodes_per_leaf": 2, "routing": "ecmp"})") == 4 + 8);
  // The first GPU of a broadcast only sends, and the last only receives.
  CHECK(channels_laid(rails, {}, CollectiveKind::Broadcast) == 4 + 8);
}

TEST_CASE("the rails that are left out still load the links that all share", "[folding]") {
  // A node's eight NICs have two uplinks between them, and each NIC sends 3/4 of the buffer.
  sim::Machine machine = h100_machine(
      R"("gpus": 32, "fabric": {"nodes_per_leaf": 1, "oversubscription": 4, "spreading_efficiency": 1})");
  const sim::Replay replay = replay_rings(nodes_then_rails(CollectiveKind::AllReduce), machine);
  CHECK_THAT(replay.time.value, near(8 * 0.75 * ring_bytes / (2 * nic_rate)));
  CHECK_THAT(bytes_on(topology::LinkRole::Nic, replay, machine), near(2 * 32 * 0.75 * ring_bytes));
}

}  // namespace
}  // namespace lockstep::test
