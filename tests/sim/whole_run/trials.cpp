// Whole runs against closed forms, and against histories worked out by hand.
#include <cmath>
#include <vector>

#include "sim/whole_run/cadence.hpp"
#include "sim/whole_run/interval.hpp"
#include "sim/whole_run/small_job.hpp"
#include "sim/whole_run/trials.hpp"
#include "support/test.hpp"

namespace lockstep::sim {
namespace {

using test::contains;
using test::near;

struct Setting {
  double mtbf, interval, save, reload, down;

  /// The exact mean time of one segment under exponential failures.
  double segment() const {
    return (mtbf + down) * std::exp(reload / mtbf) * std::expm1((interval + save) / mtbf);
  }

  RunSpec spec(double segments) const {
    RunSpec spec = small_job(segments * interval);
    spec.saving = {.interval = {interval}, .cost = {save}, .write = {save}, .read = {reload}, .fast = {}};
    spec.hazards = {hazard_of(mtbf, down / 4, down * 3 / 4)};
    return spec;
  }
};

constexpr Setting llama{11134.8, 1100, 60, 600, 120};

TEST_CASE("goodput matches the exact formula for exponential failures", "[whole-run]") {
  CHECK_THAT(llama.segment(), near(1304.17, 1e-5));
  const Setting setting = GENERATE(as<Setting>(), llama, Setting{1e6, 3600, 30, 30, 420},
                                   Setting{3600, 60, 60, 0, 0}, Setting{600, 600, 300, 400, 900},
                                   Setting{300, 900, 30, 100, 60}, Setting{1000, 5, 200, 1500, 10});
  const double failures_per_segment = setting.segment() / (setting.mtbf + setting.down);
  const Trials trials = run_trials(setting.spec(std::ceil(2000 / failures_per_segment)), 7, 200);
  CHECK_THAT(trials.mean.goodput(), near(setting.interval / setting.segment(), 0.01));
  CHECK_THAT(trials.mean.interruptions(),
             near(trials.mean.wall().value / (setting.mtbf + setting.down), 0.01));
}

TEST_CASE("a drain costs what a reload of the same length does", "[whole-run]") {
  RunSpec spec = llama.spec(20'000);
  spec.saving.write += Seconds{900};
  Setting equivalent = llama;
  equivalent.reload += 900;
  CHECK_THAT(run_trials(spec, 1, 50).mean.goodput(), near(llama.interval / equivalent.segment(), 0.003));
}

TEST_CASE("without failures a run is its work and its saves", "[whole-run]") {
  CHECK_THAT(once(small_job(1000)).wall().value, near(1100));
  CHECK_THAT(once(small_job(1001)).wall().value, near(1111));
  CHECK_THAT(once(small_job(1e12)).wall().value, near(1.1e12));
}

TEST_CASE("a failure costs detection, restart, reload and the work since the last save", "[whole-run]") {
  RunSpec spec = small_job(1000);
  script(spec, {{250, 250}});
  const Tally tally = once(spec);
  CHECK_THAT(tally[Activity::Training].value, near(1000));
  CHECK_THAT(tally[Activity::Checkpoint].value, near(100));
  CHECK_THAT(tally[Activity::LostWork].value, near(30));
  CHECK_THAT(tally[Activity::Detection].value, near(5));
  CHECK_THAT(tally[Activity::Restart].value, near(15));
  CHECK_THAT(tally[Activity::Reload].value, near(20));
  CHECK_THAT(tally.busy.value, near(1030));
  CHECK_THAT(run_trials(spec, 1, 1).events.back().time.value, near(1170));
}

TEST_CASE("failures strike during saves and reloads, but not while the job is down", "[whole-run]") {
  RunSpec spec = small_job(1000);
  script(spec, {{215, 215}, {225, 225}, {240, 240}});
  const Tally tally = once(spec);
  CHECK(tally.interruptions() == 2);
  CHECK_THAT(tally[Activity::LostWork].value, near(100));
  CHECK_THAT(tally[Activity::Checkpoint].value, near(105));
  CHECK_THAT(tally[Activity::Reload].value, near(25));
}

TEST_CASE("a failure during an asynchronous save rolls back to the durable one before it", "[whole-run]") {
  RunSpec spec = small_job(1000);
  spec.saving.write = {50};
  // The second save starts at 210 s, lets training go on at 220 s, and is durable at 260 s.
  script(spec, {{259, 259}});
  CHECK_THAT(once(spec)[Activity::LostWork].value, near(139));
  script(spec, {{261, 261}});
  CHECK_THAT(once(spec)[Activity::LostWork].value, near(41));
}

TEST_CASE("a save that drains for longer than the interval stalls the next", "[whole-run]") {
  RunSpec spec = small_job(1000);
  spec.saving.write = {250};
  CHECK_THAT(Cadence(spec.saving).backlog().value, near(140));
  CHECK_THAT(once(spec).wall().value, near(100 + 10 * 250));
  spec.work = {950};
  CHECK_THAT(once(spec).wall().value, near(100 + 10 * 250));
}

TEST_CASE("a fast tier serves the failures that it survives", "[whole-run]") {
  RunSpec spec = small_job(200);
  spec.saving.fast = FastSaving{.interval = {25}, .write = {1}, .read = {2}};
  CHECK_THAT(once(spec).wall().value, near(200 + 2 * 10 + 6));

  // The second interval starts at 113 s, and its second fast save ends at 165 s.
  script(spec, {{170, 170}});
  const bool survives = GENERATE(true, false);
  spec.hazards[0].fast_tier_survives = survives;
  const Tally tally = once(spec);
  CHECK_THAT(tally[Activity::LostWork].value, near(survives ? 5 : 55));
  CHECK_THAT(tally[Activity::Reload].value, near(survives ? 2 : 20));
  CHECK_THAT(tally[Activity::Checkpoint].value, near(survives ? 26 : 28));
}

TEST_CASE("a fast copy that is lost during its reload falls back to the store", "[whole-run]") {
  RunSpec spec = small_job(200);
  spec.saving.fast = FastSaving{.interval = {25}, .write = {1}, .read = {2}};
  script(spec, {{170, 170}, {191, 191}});
  spec.hazards.push_back(spec.hazards[0]);
  spec.hazards[0].fast_tier_survives = true;
  spec.recording->log.faults[1].cause = 1;
  CHECK_THAT(once(spec)[Activity::LostWork].value, near(55));
}

TEST_CASE("maintenance saves first, and loses nothing", "[whole-run]") {
  RunSpec spec = small_job(1000);
  spec.maintenance = Maintenance{.every = {700}, .duration = {60}};
  spec.planned_restart = {15};
  const Tally tally = once(spec);
  CHECK(tally.planned_stops == 1);
  CHECK(tally[Activity::LostWork] == Seconds{});
  // Six saves, one at the stop with 640 s done, and four for the remaining 360 s.
  CHECK_THAT(tally.wall().value, near(1000 + 11 * 10 + 60 + 15 + 20));
}

TEST_CASE("with no spare left the job waits for a repair", "[whole-run]") {
  RunSpec spec = small_job(1000);
  script(spec, {{110, 5000}, {400, 3000}});
  spec.spares = 2;
  CHECK(once(spec)[Activity::Waiting] == Seconds{});
  spec.spares = 1;
  CHECK_THAT(once(spec)[Activity::Waiting].value, near(3000 - 405));
  spec.spares = 0;
  CHECK_THAT(once(spec)[Activity::Waiting].value, near(5000 - 115));
}

TEST_CASE("or it goes on with fewer replicas, and grows again after the repair", "[whole-run]") {
  RunSpec spec = small_job(1000);
  spec.sizes = {
      .units = 2, .fewest_units = 1, .gpus_per_unit = 2, .gpus_per_node = 1, .speed = [](int units) {
        return 0.5 * units;
      }};
  spec.spares = 0;
  spec.planned_restart = {15};
  // It resumes at 150 s, and at half speed does 100 + 50 s of work in 310 s.
  script(spec, {{110, 460}});
  const Trials trials = run_trials(spec, 1, 1);
  CHECK(trials.mean[Activity::Waiting] == Seconds{});
  CHECK_THAT(trials.mean[Activity::FewerReplicas].value, near(150));
  CHECK_THAT(trials.mean.busy.value, near(1000));
  std::vector<int> gpus;
  for (const Event& event : trials.events) {
    gpus.push_back(event.gpus);
  }
  CHECK(gpus == std::vector{4, 4, 2, 2, 4, 4});
}

TEST_CASE("repairs of any spread keep their mean", "[whole-run]") {
  RunSpec spec = small_job(1e7);
  spec.hazards = {hazard_of(1000, 0, 0)};
  spec.hazards[0].repair = Seconds{500};
  spec.spares = 0;
  spec.repair_sigma = GENERATE(0.0, 1.0);
  const Tally tally = run_trials(spec, 1, 10).mean;
  CHECK_THAT(tally[Activity::Waiting].value / tally.interruptions(), near(500, 0.02));
}

TEST_CASE("causes strike in proportion to their rates, and Weibull gaps keep the mean", "[whole-run]") {
  RunSpec spec = small_job(1e7);
  spec.hazards = {hazard_of(4000, 0, 0), hazard_of(4000.0 / 3, 0, 0)};
  spec.weibull_shape = GENERATE(0.6, 1.0, 3.0);
  const Tally tally = run_trials(spec, 1, 20).mean;
  CHECK_THAT(tally.wall().value / tally.interruptions(), near(1000, 0.015));
  CHECK_THAT(tally.failures[1] / tally.failures[0], near(3, 0.02));
}

TEST_CASE("so does a run that is short against a burst", "[whole-run]") {
  // Failures cost nothing here, so every trial lasts two mean gaps.
  RunSpec spec = small_job(2000);
  spec.saving = {.interval = {1e-3}};
  spec.hazards = {hazard_of(1000, 0, 0)};
  spec.weibull_shape = GENERATE(0.4, 3.0);
  CHECK_THAT(run_trials(spec, 1, 50'000).mean.interruptions(), near(2, 0.03));
}

TEST_CASE("a log's rate scales with the job's nodes", "[whole-run]") {
  RunSpec spec = small_job(1e7);
  script(spec, {{1000, 1000}, {9000, 9000}, {23'000, 23'000}, {70'000, 70'000}});
  spec.recording->log.length = {1e5};
  spec.recording->start.reset();
  const int nodes = GENERATE(1, 4, 10);
  spec.sizes.gpus_per_unit = nodes;
  const Tally tally = run_trials(spec, 1, 100).mean;
  CHECK_THAT(tally.interruptions() / tally.wall().value, near(nodes / 1e5, 0.02));
}

TEST_CASE("with everything at once, the parts still sum to the clock", "[whole-run]") {
  RunSpec spec = small_job(1e5);
  spec.saving.write = {GENERATE(10.0, 60.0, 300.0)};
  spec.saving.fast = FastSaving{.interval = {30}, .write = {1}, .read = {2}};
  spec.hazards = {hazard_of(900), hazard_of(700)};
  spec.hazards[0].fast_tier_survives = true;
  spec.hazards[1].repair = Seconds{2000};
  spec.repair_sigma = 1;
  spec.spares = 1;
  spec.maintenance = Maintenance{.every = {5000}, .duration = {100}};
  spec.sizes = {.units = 4, .fewest_units = 3, .speed = [](int units) { return units / 4.0; }};

  const Trials trials = run_trials(spec, 3, 1);
  CHECK_THAT(trials.mean.wall().value, near(trials.events.back().time.value));
  CHECK_THAT(trials.mean[Activity::Training].value, near(1e5));
  for (const Seconds part : trials.mean.time) {
    CHECK(part > Seconds{});
  }
}

TEST_CASE("the same seed gives the same trials, and a longer series starts with them", "[whole-run]") {
  const RunSpec spec = llama.spec(500);
  CHECK(run_trials(spec, 5, 20).lengths == run_trials(spec, 5, 20).lengths);
  CHECK(run_trials(spec, 5, 20).lengths != run_trials(spec, 6, 20).lengths);
  const Seconds first = run_trials(spec, 5, 1).lengths[0];
  const std::vector<Seconds> two = run_trials(spec, 5, 2).lengths;
  CHECK((two[0] == first || two[1] == first));
}

TEST_CASE("quantiles interpolate, and a deadline counts the trials within it", "[whole-run]") {
  const Trials trials{{}, {{10}, {20}, {40}}, {}};
  CHECK(trials.quantile(0.75) == Seconds{30});
  CHECK(trials.quantile(1) == Seconds{40});
  CHECK_THAT(trials.share_within({20}), near(2.0 / 3));
}

TEST_CASE("a long history keeps a bounded number of events", "[whole-run]") {
  const Trials trials = run_trials(llama.spec(1e6), 1, 1);
  CHECK(trials.mean.interruptions() > 1e5);
  CHECK(trials.events.size() < 10'500);
  CHECK(trials.events.back().kind == EventKind::Finish);
}

TEST_CASE("a job that cannot finish says why", "[whole-run]") {
  RunSpec spec = small_job(1e7);
  const auto reason = [&] { return test::refusal<RunError>([&] { run_trials(spec, 1, 1000); }); };
  SECTION("failures come faster than recovery") {
    spec.hazards = {hazard_of(2)};
    CHECK_THAT(reason(), contains("does not finish") && contains("reload 20"));
  }
  SECTION("some node is always away") {
    script(spec, {{0, 600}, {500, 1000}});
    spec.recording->log.length = {1000};
    spec.spares = 0;
    CHECK_THAT(reason(), contains("failures.spares"));
  }
  SECTION("maintenance leaves no time") {
    spec.maintenance = Maintenance{.every = {15}, .duration = {10}};
    CHECK_THAT(reason(), contains("failures.maintenance.every"));
  }
}

TEST_CASE("too many failures to follow are refused before the trials", "[whole-run]") {
  CHECK_THAT(test::refusal([] { run_trials(llama.spec(1e12), 1, 200); }), contains("training.tokens"));
  CHECK_THAT(test::refusal([] { run_trials(llama.spec(1e5), 1, 1'000'000); }), contains("trials: 1,000,000"));
}

TEST_CASE("a few trials stand for many where each meets millions of failures", "[whole-run]") {
  const Trials trials = run_trials(llama.spec(5e7), 1, 200);
  CHECK(trials.lengths.size() == 1);
  CHECK_THAT(trials.mean.goodput(), near(llama.interval / llama.segment(), 1e-3));
}

TEST_CASE("the best interval beats its neighbours, Young's and Daly's in the exact formula", "[whole-run]") {
  const Setting setting = GENERATE(as<Setting>(), llama, Setting{600, 1, 400, 100, 60});
  const auto goodput = [&](Seconds interval) {
    Setting varied = setting;
    varied.interval = interval.value;
    return interval.value / varied.segment();
  };
  const Seconds best = best_interval(setting.spec(1e4), {1}, 1);
  const Seconds daly = daly_interval({setting.save}, {setting.mtbf});
  for (const Seconds other :
       {best * 0.99, best * 1.01, daly, young_interval({setting.save}, {setting.mtbf})}) {
    CHECK(goodput(best) >= goodput(other));
  }
  CHECK_THAT(daly.value, near(best.value, 0.01));
  CHECK_THAT(young_interval({60}, {3000}).value, near(600));
}

TEST_CASE("the curve of goodput by interval follows the exact formula", "[whole-run]") {
  for (const IntervalPoint& point : goodput_by_interval(llama.spec(1e4), 1)) {
    Setting varied = llama;
    varied.interval = point.interval.value;
    CHECK_THAT(point.goodput, near(varied.interval / varied.segment(), 0.015));
  }
}

TEST_CASE("with a fast tier, saves to the store follow the failures that it does not survive",
          "[whole-run]") {
  RunSpec spec = llama.spec(1e4);
  spec.saving.fast = FastSaving{.interval = {100}, .write = {1}, .read = {2}};
  spec.hazards = {hazard_of(1e4), hazard_of(1e6)};
  spec.hazards[0].fast_tier_survives = true;
  CHECK_THAT(best_interval(spec, {1}, 1).value, near(std::sqrt(2 * 60 * 1e6), 0.35));

  // Unless they cost no more than the fast saves that they replace, so that more of them are free.
  spec.saving.fast->write = spec.saving.cost;
  spec.saving.fast->read = spec.saving.read;
  spec.hazards[1].per_second = 1e-5;
  CHECK(best_interval(spec, {1}, 1).value == 200);
}

}  // namespace
}  // namespace lockstep::sim
