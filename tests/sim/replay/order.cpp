// Streams, events and matching: who waits for whom, and traces that cannot finish.
#include <cmath>
#include <numbers>

#include "sim/jobs.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using workloads::Purpose;
using Kind = workloads::CollectiveKind;

sim::Replay replay_on_node(const workloads::Trace& trace) {
  sim::Machine machine = h100_machine(R"("gpus": 8)");
  return replay_rings(trace, machine);
}

TEST_CASE("waiting for a late rank is kept apart from the transfer", "[order]") {
  const int stream = GENERATE(0, 1);
  TraceBuilder builder(8);
  builder.compute(3, {0.01}).collective(Kind::AllGather, 1e9, {}, stream);
  builder.trace.events = {"computed"};
  builder.trace.blocks[3].operations[0].signals = 0;
  builder.trace.blocks[3].operations[1].after = {0};
  const sim::Replay replay = replay_on_node(builder.trace);
  CHECK_THAT(replay.breakdown.wait.value, near(0.01 * 7 / 8));
  CHECK_THAT(replay.breakdown[Purpose::Dp].value, near(7e9 / 8 / nvlink_rate));
  CHECK_THAT(replay.breakdown[Purpose::Compute].value, near(0.01 / 8));
}

TEST_CASE("ranks outside a first collective wait for it in the second", "[order]") {
  const auto trace =
      TraceBuilder(8).collective(Kind::AllReduce, 1e9, {4, 5, 6, 7}).collective(Kind::AllGather, 1e9).trace;
  const sim::Replay replay = replay_on_node(trace);
  const double first = 1.5e9 / nvlink_rate;
  CHECK_THAT(replay.time.value, near(first + 7e9 / 8 / nvlink_rate));
  CHECK_THAT(replay.breakdown.wait.value, near(first / 2));
}

TEST_CASE("a collective of no bytes, or of one rank, releases what follows it", "[order]") {
  const auto trace = TraceBuilder(8)
                         .collective(Kind::AllReduce, 0)
                         .collective(Kind::AllToAll, 1e9, {2})
                         .compute(2, {1})
                         .trace;
  CHECK_THAT(replay_on_node(trace).time.value, near(1));
}

TEST_CASE("a transfer on a side stream is exposed only where it outlasts the kernels", "[order]") {
  const double kernel = GENERATE(0.25, 2.0);
  TraceBuilder builder(2);
  builder.collective(Kind::AllGather, 2 * nvlink_rate, {}, 1).compute(0, {kernel}).compute(1, {kernel});
  const sim::Replay replay = replay_on_node(builder.trace);
  CHECK_THAT(replay.time.value, near(std::max(kernel, 1.0)));
  CHECK_THAT(replay.breakdown[Purpose::Dp].value + kernel, near(replay.time.value));
}

TEST_CASE("communication beside a kernel slows it for as long as they overlap", "[order]") {
  sim::Machine machine = h100_machine(R"("gpus": 2)", "megatron-core");
  const auto time = [&](double slowdown) {
    machine.software.overlap_slowdown = slowdown;
    TraceBuilder builder(2);
    builder.collective(Kind::AllGather, 1e9, {}, 1);
    for (workloads::Block& block : builder.trace.blocks) {
      block.operations.push_back({"long", workloads::Compute{Work{.flops = 1e15}}});
    }
    return sim::replay(builder.trace, machine).time.value;
  };
  const double alone =
      sim::replay(TraceBuilder(2).collective(Kind::AllGather, 1e9).trace, machine).time.value;
  CHECK_THAT(time(0.25) - time(0), near(0.25 * alone, 1e-6));
}

TEST_CASE("the hottest rank of an uneven all-to-all sets its time", "[order]") {
  TraceBuilder builder(4);
  builder.collective(Kind::AllToAll, 4e9);
  builder.trace.loads = {{"experts", {0, 2, 1, 1}}};
  for (workloads::Block& block : builder.trace.blocks) {
    std::get<workloads::Collective>(block.operations[0].action).received_load = 0;
  }
  sim::Machine machine = h100_machine(R"("gpus": 4)");
  CHECK_THAT(sim::replay(builder.trace, machine).time.value, near(2 * 3e9 / nvlink_rate));
}

TEST_CASE("a job keeps the pace of the expected slowest of its GPUs", "[order]") {
  CHECK_THAT(sim::pace_of_slowest(0.1, 1), near(1));
  // The expected maxima of 2 and of 1,000 standard normals (Tippett, 1925).
  CHECK_THAT(sim::pace_of_slowest(1, 2) - 1, near(1 / std::sqrt(std::numbers::pi), 0.05));
  CHECK_THAT(sim::pace_of_slowest(1, 1000) - 1, near(3.2414, 0.01));
}

TEST_CASE("a trace that cannot finish names its ranks and operations", "[order]") {
  TraceBuilder builder(2);
  builder.send(0, 1, 8).send(1, 0, 8);
  auto& first = builder.trace.blocks[0].operations;
  const auto replay = [&] { replay_on_node(builder.trace); };

  SECTION("an unmatched receive") {
    first.erase(first.begin());
    CHECK_THAT(refusal<RunError>(replay),
               contains(R"(rank 1 waits in "take" (receive of 8B on "group 0") for rank 0)"));
  }
  SECTION("a cycle between ranks") {
    std::swap(first[0], first[1]);
    CHECK_THAT(refusal<RunError>(replay),
               contains("rank 0 waits in \"take\"") && contains("rank 1 waits in \"take\""));
  }
  SECTION("a cycle within a rank") {
    builder.trace.events = {"later"};
    first[0].after = {0};
    first[1].signals = 0;
    CHECK_THAT(refusal(replay), contains("rank 0") && contains("\"give\"") && contains("\"later\""));
  }
  SECTION("sizes that disagree") {
    first[0].action = workloads::Send{0, {16}};
    CHECK_THAT(refusal(replay), contains("send of 16B") && contains("receive of 8B"));
  }
  SECTION("a rank outside its communicator") {
    first[0].action = workloads::Send{1, {8}};
    CHECK_THAT(refusal(replay), contains("rank 0 uses the communicator \"group 1\", but is not the sender"));
  }
  // The engine is left ready for the next replay.
  CHECK_THAT(replay_on_node(TraceBuilder(2).send(0, 1, nvlink_rate).trace).time.value, near(1));
}

}  // namespace
}  // namespace lockstep::test
