// How transfers share a link: by their connections, and under priority flow control.
#include <cmath>

#include "sim/jobs.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

/// Sends that each have a stream of their own, so that all start together.
class Sends : public TraceBuilder {
 public:
  using TraceBuilder::TraceBuilder;

  Sends& add(int from, int to, double seconds) {
    trace.streams.push_back(std::to_string(trace.streams.size()));
    send(from, to, seconds * nic_rate, static_cast<int>(trace.streams.size()) - 1);
    return *this;
  }
};

/// Two leaves of eight hosts.
sim::Machine two_leaves(const std::string& fabric_keys) {
  return h100_machine(
      R"("gpus": 16, "gpus_per_node": 1, "fabric": {"nodes_per_leaf": 8, "spreading_efficiency": 1, )" +
      fabric_keys + "}");
}

double end_of(int rank, const workloads::Trace& trace, sim::Machine machine) {
  return sim::replay(trace, machine).end_of_rank[rank].value;
}

TEST_CASE("a NIC's connections together weigh the square root of their number", "[sharing]") {
  // One uplink. Host 0 has four connections on it, which weigh 2 against the one of host 1.
  Sends sends(16);
  sends.add(0, 8, 9).add(0, 9, 9).add(0, 10, 9).add(0, 11, 9).add(1, 12, 1);
  CHECK_THAT(end_of(1, sends.trace, two_leaves(R"("oversubscription": 8)")), near(3));
}

TEST_CASE("an all-to-all shares a link as its sends would", "[sharing]") {
  const std::vector<int> group = {0, 1, 2, 3, 8, 9, 10, 11};
  // The other send leaves by a NIC of its own, or by one of the all-to-all's.
  const int neighbour = GENERATE(4, 0);
  Sends as_sends(16);
  for (const int from : group) {
    for (const int to : group) {
      if (from != to) {
        as_sends.add(from, to, 100);
      }
    }
  }
  Sends as_one(16);
  as_one.collective(workloads::CollectiveKind::AllToAll, 800 * nic_rate, group);
  const auto end_beside = [&](Sends& traffic) {
    return end_of(12, traffic.add(neighbour, 12, 1).trace, two_leaves(R"("oversubscription": 8)"));
  };
  if (neighbour == 4) {
    // Sixteen connections of weight 1/√7 cross the uplink.
    CHECK_THAT(end_beside(as_one), near(1 + 16 / std::sqrt(7)));
    CHECK_THAT(end_beside(as_sends), near(1 + 16 / std::sqrt(7)));
  } else {
    // The collective takes all of its NICs to be as full as that one.
    CHECK_THAT(end_beside(as_one), near(17));
    CHECK_THAT(end_beside(as_sends), near(5 + 12 * std::sqrt(8.0 / 7)));
  }
}

TEST_CASE("and so it does inside a domain", "[sharing]") {
  Sends as_sends(5);
  Sends as_one(5);
  for (int to = 1; to < 4; ++to) {
    as_sends.add(0, to, 100);
  }
  as_one.collective(workloads::CollectiveKind::AllToAll, 400 * nic_rate, {0, 1, 2, 3});
  for (Sends* traffic : {&as_sends, &as_one}) {
    CHECK_THAT(end_of(4, traffic->add(0, 4, 1).trace, h100_machine(R"("gpus": 5)")),
               near(4 * nic_rate / nvlink_rate));
  }
}

TEST_CASE("priority flow control holds a victim to the pace of an incast on its way", "[sharing]") {
  Sends sends(16);
  sends.add(8, 0, 1).add(9, 0, 1).add(10, 0, 1).add(11, 0, 1);
  // One shares the incast's uplinks, and one runs the other way.
  sends.add(12, 1, 0.5).add(2, 13, 0.5);
  CHECK_THAT(end_of(1, sends.trace, two_leaves(R"("flow_control": "end-to-end")")), near(0.5));
  CHECK_THAT(end_of(1, sends.trace, two_leaves(R"("flow_control": "pfc")")), near(2, 1e-4));
  CHECK_THAT(end_of(13, sends.trace, two_leaves(R"("flow_control": "pfc")")), near(0.5, 1e-4));
  CHECK_THAT(end_of(0, sends.trace, two_leaves(R"("flow_control": "pfc")")), near(4, 1e-4));
}

TEST_CASE("the victim goes free when the incast ends", "[sharing]") {
  Sends sends(16);
  sends.add(8, 0, 1).add(9, 0, 1).add(12, 1, 3);
  CHECK_THAT(end_of(1, sends.trace, two_leaves(R"("flow_control": "pfc")")), near(2 + 2, 1e-4));
}

TEST_CASE("flows that their own sender limits pause nobody", "[sharing]") {
  Sends sends(16);
  sends.add(8, 0, 1).add(8, 0, 1).add(12, 1, 1);
  CHECK_THAT(end_of(1, sends.trace, two_leaves(R"("flow_control": "pfc")")), near(1, 1e-4));
}

TEST_CASE("every transfer is recorded with its ranks, folded or not", "[sharing]") {
  workloads::Trace trace = {.program_of_rank = {0, 0, 0, 0},
                            .blocks = {{"pairs", {{"sum", workloads::Collective{{}, 0, {nvlink_rate}}}}}},
                            .communicators = {{.name = "pairs", .groups = {{0, 1}, {2, 3}}}}};
  sim::Machine machine = h100_machine(R"("gpus": 4)");
  const sim::Replay replay =
      sim::replay(trace, machine, {.fold = GENERATE(true, false), .recorded_transfers = 2});
  REQUIRE(replay.transfers.size() == 2);
  CHECK(!replay.transfers_left_out);
  CHECK(replay.transfers[1].ranks.front() == 2);
  CHECK_THAT(replay.transfers[1].end.value, near(1));
  CHECK(sim::replay(trace, machine, {.recorded_transfers = 1}).transfers_left_out);
}

}  // namespace
}  // namespace lockstep::test
