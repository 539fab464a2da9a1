// Faults that slow, stall or corrupt a job, against closed forms and histories worked out by hand.
#include <cmath>

#include "sim/whole_run/small_job.hpp"
#include "support/test.hpp"

namespace lockstep::sim {
namespace {

using test::contains;
using test::near;

Hazard disturbance(Effect effect, double per_second, double duration, double speed = 1) {
  return {.name = "fault",
          .per_second = per_second,
          .effect = effect,
          .impacts = {{.speed = speed}},
          .duration = {duration}};
}

/// Its saves and reloads take no time.
RunSpec job_with(const Hazard& hazard) {
  RunSpec spec = small_job(1e7);
  spec.saving = {.interval = {100}};
  spec.hazards = {hazard};
  return spec;
}

/// One fault from 250 s to 850 s, during which a slow node halves the job's speed.
RunSpec scripted(Effect effect) {
  RunSpec spec = small_job(1000);
  script(spec, {{250, 850}});
  spec.hazards = {disturbance(effect, 1e-9, 0)};
  spec.recording->log.faults[0].effect = effect;
  spec.recording->speed_at_slowdown[1] = 0.5;
  spec.planned_restart = {15};
  return spec;
}

TEST_CASE("faults at a rate r that last d slow a job for a share 1 - exp(-rd) of the time", "[whole-run]") {
  const double load = GENERATE(0.1, 0.7, 3.0);
  RunSpec spec = job_with(disturbance(Effect::Slow, 1e-3, load * 1000, 0.25));
  // Only the mean length counts.
  spec.hazards[0].duration_sigma = GENERATE(0.0, 1.0);
  const Tally tally = run_trials(spec, 1, 20).mean;
  CHECK_THAT(tally[Setback::Slowdown] / tally.wall(), near(0.75 * -std::expm1(-load), 0.01));
  CHECK_THAT(tally.episodes[0], near(1e-3 * tally.wall().value, 0.01));
  CHECK(tally.interruptions() == 0);
}

TEST_CASE("of two slow parts the slower sets the pace", "[whole-run]") {
  RunSpec spec = job_with(disturbance(Effect::Slow, 1e-3, 500, 0.2));
  spec.hazards.push_back(disturbance(Effect::Slow, 1e-3, 1000, 0.8));
  const double mild = -std::expm1(-1.0);
  const double severe = -std::expm1(-0.5);
  CHECK_THAT(run_trials(spec, 1, 20).mean.goodput(),
             near(severe * 0.2 + (1 - severe) * (1 - mild * 0.2), 0.005));
}

TEST_CASE("stalls leave a job a share exp(-rd) of the time, and lose no work", "[whole-run]") {
  const double load = GENERATE(0.03, 1.0);
  const Tally tally = run_trials(job_with(disturbance(Effect::Stall, 1e-3, load * 1000)), 1, 20).mean;
  CHECK_THAT(tally[Setback::Stall] / tally.wall(), near(-std::expm1(-load), 0.01));
  CHECK_THAT(tally.goodput(), near(std::exp(-load), 0.01));
  CHECK(tally[Activity::LostWork] == Seconds{});
}

TEST_CASE("a logged fault slows or stalls the job from its start to its end", "[whole-run]") {
  CHECK_THAT(once(scripted(Effect::Slow)).wall().value, near(1100 + 300));
  CHECK_THAT(once(scripted(Effect::Stall)).wall().value, near(1100 + 600));
}

TEST_CASE("an eviction saves, restarts and reloads, and ends the slowdown", "[whole-run]") {
  RunSpec spec = scripted(Effect::Slow);
  spec.evict_after = Seconds{40};
  const Tally tally = once(spec);
  CHECK(tally.evictions == 1);
  CHECK_THAT(tally[Setback::Slowdown].value, near(20));
  CHECK_THAT(tally[Setback::Eviction].value, near(15 + 20));
  // Two saves, one at the stop with 250 s done, and eight for the remaining 750 s.
  CHECK_THAT(tally.wall().value, near(1000 + 11 * 10 + 20 + 35));

  SECTION("unless the fault passes first") {
    spec.evict_after = Seconds{600};
    CHECK(once(spec).evictions == 0);
  }
  SECTION("or no spare is free") {
    spec.spares = 0;
    CHECK_THAT(once(spec).wall().value, near(1100 + 300));
  }
}

TEST_CASE("a slow node is left behind once a spare is back, or once it breaks", "[whole-run]") {
  RunSpec spec = scripted(Effect::Slow);
  spec.hazards.push_back(hazard_of(1e9));
  std::vector<LoggedFault>& faults = spec.recording->log.faults;
  SECTION("the only spare is in use until 400 s") {
    faults.insert(faults.begin(), {1, 1, {10}, {400}});
    spec.spares = 1;
    spec.evict_after = Seconds{40};
  }
  SECTION("it breaks at 400 s") {
    faults.push_back({0, 1, {400}, {5000}});
  }
  CHECK_THAT(once(spec)[Setback::Slowdown].value, near((400 - 250) * 0.5));
}

TEST_CASE("evicting pays where the fault would go on to cost more than a restart", "[whole-run]") {
  // At half speed, a restart of 300 s is worth 600 s of the fault.
  const double duration = GENERATE(400.0, 3000.0);
  RunSpec spec = job_with(disturbance(Effect::Slow, 1e-5, duration, 0.5));
  spec.work = {1e9};
  spec.planned_restart = {300};
  const double patient = run_trials(spec, 1, 10).mean.goodput();
  spec.evict_after = Seconds{100};
  const Tally tally = run_trials(spec, 1, 10).mean;
  CHECK_THAT(1 - tally.goodput(), near(1e-5 * (100 * 0.5 + 300), 0.01));
  CHECK((tally.goodput() > patient) == (duration - 100 > 600));
}

TEST_CASE("a corruption costs the time to notice it, and the work back to a clean save", "[whole-run]") {
  // Of the 1 / r that pass before a corruption, the whole intervals W are kept: W / (exp(rW) - 1).
  const double unnoticed = GENERATE(0.0, 450.0, 5000.0);
  RunSpec spec = job_with(disturbance(Effect::Corrupt, 1e-3, unnoticed));
  spec.work = {2e6};
  spec.hazards[0].restart = {60};
  const Tally tally = run_trials(spec, 1, 50).mean;
  const double cycle = 1000 + unnoticed + 60;
  CHECK_THAT(tally.goodput(), near(100 / std::expm1(0.1) / cycle, 0.01));
  CHECK_THAT(tally.interruptions(), near(tally.wall().value / cycle, 0.01));
  CHECK(tally[Activity::LostWork] == Seconds{});
}

TEST_CASE("a corruption that spoils all kept checkpoints sends the run back to its start", "[whole-run]") {
  // A run then needs its 1,000 s without a corruption, but for those in its last intervals.
  RunSpec spec = job_with(disturbance(Effect::Corrupt, 1e-3, 250));
  spec.work = {1000};
  const double plenty = run_trials(spec, 1, 2000).mean.goodput();
  spec.kept_checkpoints = 4;
  CHECK(run_trials(spec, 1, 2000).mean.goodput() == plenty);
  spec.kept_checkpoints = 1;
  CHECK(run_trials(spec, 1, 2000).mean.goodput() < 0.85 * plenty);
}

TEST_CASE("no run ends with a corruption in it", "[whole-run]") {
  // With one save, it is the run with failures that are noticed only at its end: exp(rW) attempts.
  RunSpec spec = job_with(disturbance(Effect::Corrupt, 1e-3, 1e9));
  spec.work = spec.saving.interval = {1000};
  CHECK_THAT(run_trials(spec, 1, 100'000).mean.wall().value, near(1000 * std::exp(1.0), 0.01));
}

TEST_CASE("a job that is always stalled, or always corrupt, says so", "[whole-run]") {
  CHECK_THROWS_WITH(once(job_with(disturbance(Effect::Stall, 1, 100))), contains("stalled or slowed"));
  CHECK_THROWS_WITH(once(job_with(disturbance(Effect::Corrupt, 1, 1))), contains("corrupted"));
}

}  // namespace
}  // namespace lockstep::sim
