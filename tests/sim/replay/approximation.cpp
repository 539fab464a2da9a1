// The approximation's simplifications, and the rehearsals that decide which of them are made.
#include "sim/replay/approximation.hpp"

#include "sim/jobs.hpp"
#include "sim/replay/gangs.hpp"
#include "sim/replay/pricing.hpp"
#include "sim/replay/rehearsal.hpp"
#include "sim/replay/sampling.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

/// Two leaves, each with one NIC's worth of uplink.
sim::Machine thin_leaves() {
  return h100_machine(R"("gpus": 16, "gpus_per_node": 1,
      "fabric": {"nodes_per_leaf": 8, "spreading_efficiency": 1, "oversubscription": 8})");
}

workloads::Trace repeated(workloads::Trace trace, int rounds) {
  for (int& program : trace.program_of_rank) {
    trace.blocks.push_back({"rounds", {{"round", workloads::Call{program, rounds}}}});
    program = static_cast<int>(trace.blocks.size()) - 1;
  }
  return trace;
}

/// In each round, two ranks compute for a second and then send across, for `lone_s` each if they were alone.
workloads::Trace rounds_of_sends(int rounds, double lone_s) {
  TraceBuilder job(16);
  job.compute(0, Seconds{1})
      .compute(1, Seconds{1})
      .send(0, 8, lone_s * nic_rate)
      .send(1, 9, lone_s * nic_rate);
  return repeated(job.trace, rounds);
}

/// Makes ranks 0 and 1 run one program, and ranks 8 and 9 another.
workloads::Trace with_alike_pairs(workloads::Trace trace, int communicator) {
  trace.communicators[communicator].groups.push_back({1, 9});
  trace.program_of_rank[1] = trace.program_of_rank[0];
  trace.program_of_rank[9] = trace.program_of_rank[8];
  return trace;
}

/// Asks `question` of the trace's setup, and of its classes when nothing is folded.
auto ask(const workloads::Trace& trace, const auto& question, sim::Machine machine = thin_leaves()) {
  const platforms::Tuning tuning = tuning_of(machine, true);
  const sim::Exchanges exchanges(trace);
  const sim::Channels channels =
      lay_channels(trace, exchanges, machine, sim::Protocol(machine.cluster, tuning), {});
  const std::vector<sim::Program> programs =
      compile_programs(trace, machine, tuning, exchanges, channels, {});
  return question(sim::ReplaySetup{trace, machine, exchanges, channels, programs, machine.slowdown_of_rank},
                  unfolded(trace, channels));
}

bool has_sends_left_out(const workloads::Trace& trace) {
  return ask(trace, [](const sim::ReplaySetup& setup, const sim::Folding& folding) {
    return plan_sampling(setup, folding.channels).has_value();
  });
}

TEST_CASE("a rehearsal tells how much a step depends on its sends", "[approximation]") {
  ask(rounds_of_sends(10, 0.25), [](const sim::ReplaySetup& setup, const sim::Folding& folding) {
    const std::array job = {sim::JobTraffic{{setup.machine.cluster, tuning_of(setup.machine, true)}}};
    const sim::Rehearsal rehearsal(setup, job);
    CHECK_THAT(rehearsal.exposure(), near(0.25 / 1.25, 1e-3));
    CHECK(rehearsal.cost_of_bad_luck(folding.channels, {false, false}).of_pairs == 0);
  });
}

TEST_CASE("a rehearsal lets the pairs of one communicator crowd each other", "[approximation]") {
  const workloads::Trace trace = with_alike_pairs(rounds_of_sends(10, 0.25), 0);
  ask(trace, [](const sim::ReplaySetup& setup, const sim::Folding& folding) {
    const std::array job = {sim::JobTraffic{{setup.machine.cluster, tuning_of(setup.machine, true)}}};
    const sim::Rehearsal rehearsal(setup, job);
    CHECK_THAT(rehearsal.cost_of_crowding(), near(1.5 / 1.25 - 1, 1e-3));
    const auto [of_groups, of_pairs] =
        rehearsal.cost_of_bad_luck(folding.channels, std::vector(folding.channels.classes(), true));
    CHECK(of_groups == 0);
    CHECK_THAT(of_pairs, near(1.5 / 1.25 - 1, 1e-3));
  });
}

TEST_CASE("a gang is parted if its fast member would leave the links to its slow one", "[approximation]") {
  // Two ranks meet, compute for 1 s and 1.5 s, and then each need the uplink for 0.25 s.
  TraceBuilder job(16);
  job.collective(workloads::CollectiveKind::AllReduce, 0, {0, 1}).compute(0, Seconds{1});
  job.send(0, 8, 0.25 * nic_rate).collective(workloads::CollectiveKind::AllReduce, 0, {8, 9});
  const workloads::Trace trace = with_alike_pairs(job.trace, 1);
  sim::Machine machine = thin_leaves();
  machine.slowdown_of_rank[1] = 1.5;
  const auto check_rehearsal = [](const sim::ReplaySetup& setup, const sim::Folding& folding) {
    const std::array traffic = {sim::JobTraffic{{setup.machine.cluster, tuning_of(setup.machine, true)}}};
    CHECK_THAT(sim::Rehearsal(setup, traffic).cost_of_stagger(fold_gangs(setup, folding)),
               near((1.5 + 2 * 0.25) / (1.5 + 0.25) - 1, 1e-3));
  };
  CHECK_THAT(sim::replay(trace, machine, {.approximate = true}).time.value, near(1.5 + 0.25, 1e-3));
  ask(trace, check_rehearsal, std::move(machine));
}

TEST_CASE("a congested step has gangs only if it is too large to replay without", "[approximation]") {
  const auto reduction_for = [](double lone_s, double steps) {
    // Two ranks meet, compute for a second, and then each need the uplink for `lone_s`.
    TraceBuilder job(16);
    job.collective(workloads::CollectiveKind::AllReduce, 0, {0, 1}).compute(0, Seconds{1});
    job.send(0, 8, lone_s * nic_rate).collective(workloads::CollectiveKind::AllReduce, 0, {8, 9});
    return ask(with_alike_pairs(job.trace, 1), [&](sim::ReplaySetup setup, const sim::Folding& folding) {
      const std::array traffic = {sim::JobTraffic{{setup.machine.cluster, tuning_of(setup.machine, true)}}};
      setup.steps_of_rank.assign(16, steps);
      const sim::Reduction reduction = simplify(setup, folding, traffic);
      return std::pair(reduction.folding.gangs.has_value(), reduction.is_rough);
    });
  };
  // Doubling the sends, or letting them crowd each other, adds 17% to the first step and 33% to the others.
  CHECK(reduction_for(0.2, 1) == std::pair(true, false));
  CHECK(reduction_for(0.5, 1) == std::pair(false, false));
  CHECK(reduction_for(0.5, sim::most_replayed_steps) == std::pair(true, true));
}

TEST_CASE("only sends that are many, short and seldom met are sampled", "[approximation]") {
  CHECK(has_sends_left_out(rounds_of_sends(400, 0.05)));
  CHECK_FALSE(has_sends_left_out(rounds_of_sends(20, 0.001)));
  // A window is a hundredth of the step, which holds fewer than 32 of these.
  CHECK_FALSE(has_sends_left_out(rounds_of_sends(50, 0.05)));
  // Each has the uplink for a fifth of the time, so at random they would meet for 2 / 25 of it.
  CHECK_FALSE(has_sends_left_out(rounds_of_sends(400, 0.2)));
}

TEST_CASE("sends are not sampled if meeting each other could add more than 4% to the step",
          "[approximation]") {
  const auto is_sampled = [](double lone_s) {
    return ask(with_alike_pairs(rounds_of_sends(400, lone_s), 0), [](const sim::ReplaySetup& setup,
                                                                     const sim::Folding& folding) {
      const std::array traffic = {sim::JobTraffic{{setup.machine.cluster, tuning_of(setup.machine, true)}}};
      return simplify(setup, folding, traffic).sampling.has_value();
    });
  };
  // Two sends that meet take twice as long, which adds 3.8% to the first step and 4.8% to the second.
  CHECK(is_sampled(0.04));
  CHECK_FALSE(is_sampled(0.05));
}

TEST_CASE("a send that is left out is as slow as those that met their rivals", "[approximation]") {
  sim::Machine machine = thin_leaves();
  const sim::Replay replay = sim::replay(rounds_of_sends(400, 0.04), machine, {.approximate = true});
  CHECK_THAT(replay.time.value, near(400 * (1 + 2 * 0.04), 1e-4));
  CHECK_THAT(bytes_on(topology::LinkRole::Nic, replay, machine), near(2 * 2 * 400 * 0.04 * nic_rate));
}

}  // namespace
}  // namespace lockstep::test
