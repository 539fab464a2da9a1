// Restarts, racks, lemons, replica groups and the number of spares.
#include "sim/whole_run/recovery.hpp"

#include <cmath>

#include "sim/whole_run/cheapest_spares.hpp"
#include "sim/whole_run/node_pool.hpp"
#include "sim/whole_run/small_job.hpp"
#include "support/test.hpp"

namespace lockstep::sim {
namespace {

using test::near;

/// Its saves and reloads take no time and come so often that a failure loses next to nothing.
RunSpec job_on_nodes(int nodes, const Hazard& hazard) {
  RunSpec spec = small_job(1e7);
  spec.saving = {.interval = {0.01}};
  spec.sizes.gpus_per_unit = nodes;
  spec.hazards = {hazard};
  return spec;
}

/// One node in each group, which is back 300 s after its failure has been detected.
RunSpec job_in_groups(int groups, double mtbf, double detect) {
  RunSpec spec = job_on_nodes(groups, hazard_of(mtbf, detect, 1000));
  spec.hazards[0].group_restart = Seconds{250};
  spec.groups = {.count = groups, .transfer = {50}};
  for (int group = 0; group < groups; ++group) {
    spec.groups->of_node.push_back({group});
  }
  return spec;
}

TEST_CASE("restarts take the times that ByteRobust measured", "[whole-run]") {
  const auto [gpus, requeue, in_place] = GENERATE(
      table<int, double, double>({{2048, 454, 46}, {4096, 545, 51}, {8192, 635, 54}, {16'384, 768, 65}}));
  CHECK_THAT(restart_time(Recovery::Requeue, gpus).value, near(requeue, 0.02));
  CHECK_THAT(restart_time(Recovery::InPlace, gpus).value, near(in_place, 0.05));
}

TEST_CASE("a rack's spares serve only that rack, and a spare rack any", "[whole-run]") {
  RunSpec spec = job_on_nodes(8, {});
  spec.racks = {.nodes = 4, .spares = 1};
  // Seven nodes make only one whole rack.
  spec.spares = GENERATE(0, 3, 7);
  NodePool pool(spec);
  pool.take_away({.node = 0}, {0}, {100});
  pool.take_away({.node = 5}, {10}, {500});
  CHECK(pool.missing({10}) == 0);
  CHECK(pool.can_replace({.node = 1}, {20}) == (spec.spares == 7));
  pool.take_away({.node = 1}, {20}, {300});
  CHECK(pool.missing({20}) == (spec.spares == 7 ? 0 : 4));
  CHECK(pool.down_to(0).value == (spec.spares == 7 ? 0 : 100));
  CHECK(pool.missing({100}) == 0);
  pool.take_away({.node = 4, .nodes = 4}, {600}, {700});
  CHECK(pool.missing({600}) == (spec.spares == 7 ? 0 : 4));
}

TEST_CASE("with one spare in each rack, a job waits as often as two repairs overlap there", "[whole-run]") {
  // To first order, a fault finds its rack's spare taken with a chance of rR, and then waits for R / 2.
  constexpr double racks = 50;
  constexpr double repair = 100;
  RunSpec spec = job_on_nodes(200, hazard_of(1000, 0, 0));
  spec.hazards[0].repair = Seconds{repair};
  spec.racks = {.nodes = 4, .spares = 1};
  spec.spares = 0;
  const Tally tally = run_trials(spec, 1, 200).mean;
  CHECK_THAT(tally[Activity::Waiting].value / tally.interruptions(),
             near(repair / 1000 / racks * repair / 2, 0.06));
}

TEST_CASE("a switch takes all of its nodes at once", "[whole-run]") {
  RunSpec spec = job_on_nodes(64, hazard_of(1e5, 0, 0));
  spec.hazards[0].repair = Seconds{10};
  spec.hazards[0].impacts = {{.share = 0.25, .nodes = 16}, {.share = 0.75, .nodes = 0}};
  spec.spares = 15;
  const Tally tally = run_trials(spec, 1, 2000).mean;
  CHECK_THAT(tally[Activity::Waiting].value / tally.interruptions(), near(0.25 * 10, 0.01));
  spec.spares = 32;
  CHECK(run_trials(spec, 1, 20).mean[Activity::Waiting] == Seconds{});
}

TEST_CASE("lemons add to the rate of failures until they are retired", "[whole-run]") {
  RunSpec spec = job_on_nodes(200, hazard_of(1e4, 0, 0));
  spec.lemons = Lemons{.share = 0.02, .factor = 51};
  CHECK_THAT(run_trials(spec, 1, 100).mean.interruptions(), near(1000 * (0.98 + 0.02 * 51), 0.01));
  spec.lemons->retire_after = 3;
  const Tally tally = run_trials(spec, 1, 100).mean;
  CHECK_THAT(tally.retired_lemons, near(4));
  CHECK_THAT(tally.lemon_failures, near(4 * 3));
  CHECK_THAT(tally.interruptions(), near(1000 + 4 * 3, 0.01));
}

TEST_CASE("a replica group is up for a share M / (M + T) of the time, and the rest go on", "[whole-run]") {
  // Each of the 12 groups fails after M = 2,400 s, and is away for T = 300 s.
  const Tally tally = run_trials(job_in_groups(12, 200, 0), 1, 4).mean;
  CHECK_THAT(tally.goodput(), near(2400.0 / 2700, 0.002));
  CHECK_THAT(tally[Setback::GroupsDown] / tally.wall(), near(300.0 / 2700, 0.01));
  CHECK(tally[Activity::Restart] == Seconds{});
}

TEST_CASE("all replica groups stall while a failure is detected", "[whole-run]") {
  // FT-HSDP's figures: a failure every 18 min stalls all 12 groups for 3 min.
  RunSpec spec = job_in_groups(12, 15 * 60, 3 * 60);
  spec.hazards[0].group_restart = spec.groups->transfer = Seconds{};
  CHECK_THAT(run_trials(spec, 1, 10).mean.goodput(), near(15.0 / 18, 0.003));
}

TEST_CASE("a group waits alone for its node, and the last group's failure restarts the job", "[whole-run]") {
  RunSpec spec = job_in_groups(4, 1e9, 5);
  spec.work = {10'000};
  spec.spares = 0;
  const Hazard hazard = spec.hazards[0];
  script(spec, {{100, 1100}});
  spec.hazards = {hazard};
  CHECK_THAT(once(spec)[Setback::GroupsDown].value, near((1100 + 300 - 105) / 4.0));

  script(spec, {{100, 100}, {110, 110}, {120, 120}, {130, 130}});
  spec.hazards = {hazard};
  const Tally tally = once(spec);
  CHECK(tally.group_failures == 3);
  CHECK_THAT(tally[Activity::Restart].value, near(1000));
  CHECK_THAT(tally[Setback::GroupsDown].value, near(5 * (0.25 + 0.5 + 0.75)));
}

TEST_CASE("groups that wait for nodes get them in turn, so only the mean repair time counts", "[whole-run]") {
  RunSpec spec = job_in_groups(8, 1e4, 0);
  spec.work = {1e8};
  spec.spares = 0;
  spec.hazards[0].repair = Seconds{7700};
  spec.repair_sigma = GENERATE(0.0, 1.5);
  CHECK_THAT(run_trials(spec, 1, 20).mean.goodput(), near(80'000.0 / 88'000, 0.003));
}

TEST_CASE("a logged fault keeps its node away even if its group was down already", "[whole-run]") {
  RunSpec spec = job_in_groups(4, 1e9, 5);
  spec.work = {10'000};
  spec.spares = 0;
  const Hazard hazard = spec.hazards[0];
  script(spec, {{100, 101}, {110, 2100}});
  spec.recording->log.faults[1].node = 0;
  spec.hazards = {hazard};
  CHECK_THAT(once(spec)[Setback::GroupsDown].value, near((2100 + 300 - 105) / 4.0));
}

TEST_CASE("the cheapest number of spares is that of Erlang's formula", "[whole-run]") {
  // The job stops when s + 1 nodes are away, so it waits as often as s + 1 servers are all busy.
  const double load = GENERATE(0.5, 4.0, 30.0);
  constexpr int nodes = 1000;
  const auto cost = [&](int spares) {
    double all_busy = 1;
    for (int servers = 1; servers <= spares + 1; ++servers) {
      all_busy = load * all_busy / (servers + load * all_busy);
    }
    return (nodes + spares) / (1 - all_busy);
  };
  double least = cost(0);
  for (int spares = 1; spares < 200; ++spares) {
    least = std::min(least, cost(spares));
  }
  RunSpec spec = job_on_nodes(nodes, hazard_of(1000, 0, 0));
  spec.hazards[0].repair = Seconds{1000 * load};
  choose_spares(spec, {.outside_racks = true}, 1);
  CHECK_THAT(cost(*spec.spares), near(least, 0.002));
  CHECK_THAT((nodes + *spec.spares) / run_trials(spec, 2, 10).mean.goodput(), near(least, 0.01));
}

}  // namespace
}  // namespace lockstep::sim
