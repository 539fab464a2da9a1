// The approximation's folding in time.
#include "sim/replay/sampling.hpp"

#include "sim/jobs.hpp"
#include "sim/replay/pricing.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

/// Two leaves, each with one NIC's worth of uplink.
sim::Machine thin_leaves() {
  return h100_machine(R"("gpus": 16, "gpus_per_node": 1,
      "fabric": {"nodes_per_leaf": 8, "spreading_efficiency": 1, "oversubscription": 8})");
}

/// In each round, two ranks compute for a second and then send across, for `lone_s` each if they were alone.
workloads::Trace rounds_of_sends(int rounds, double lone_s) {
  TraceBuilder job(16);
  job.compute(0, Seconds{1})
      .compute(1, Seconds{1})
      .send(0, 8, lone_s * nic_rate)
      .send(1, 9, lone_s * nic_rate);
  for (int& program : job.trace.program_of_rank) {
    job.trace.blocks.push_back({"rounds", {{"round", workloads::Call{program, rounds}}}});
    program = static_cast<int>(job.trace.blocks.size()) - 1;
  }
  return job.trace;
}

bool has_sends_left_out(const workloads::Trace& trace) {
  sim::Machine machine = thin_leaves();
  const platforms::Tuning tuning = tuning_of(machine, true);
  const sim::Exchanges exchanges(trace);
  const sim::Channels channels =
      lay_channels(trace, exchanges, machine, sim::Protocol(machine.cluster, tuning), {});
  const std::vector<sim::Program> programs =
      compile_programs(trace, machine, tuning, exchanges, channels, {});
  const auto sampling =
      sim::plan_sampling({trace, machine, exchanges, channels, programs, machine.slowdown_of_rank},
                         unfolded(trace, channels).channels);
  return sampling && sampling->leaves_out(0, sampling->cycle / 2);
}

TEST_CASE("only sends that are many, short and seldom met are sampled", "[approximation]") {
  CHECK(has_sends_left_out(rounds_of_sends(400, 0.05)));
  CHECK_FALSE(has_sends_left_out(rounds_of_sends(20, 0.001)));
  // A window is a hundredth of the step, which holds fewer than 32 of these.
  CHECK_FALSE(has_sends_left_out(rounds_of_sends(50, 0.05)));
  // Each has the uplink for a fifth of the time, so at random they would meet for 2 / 25 of it.
  CHECK_FALSE(has_sends_left_out(rounds_of_sends(400, 0.2)));
}

TEST_CASE("a send that is left out is as slow as those that met their rivals", "[approximation]") {
  sim::Machine machine = thin_leaves();
  const sim::Replay replay = sim::replay(rounds_of_sends(400, 0.05), machine, {.approximate = true});
  CHECK_THAT(replay.time.value, near(400 * (1 + 2 * 0.05), 1e-4));
  CHECK_THAT(bytes_on(topology::LinkRole::Nic, replay, machine), near(2 * 2 * 400 * 0.05 * nic_rate));
}

}  // namespace
}  // namespace lockstep::test
