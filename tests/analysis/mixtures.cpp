// Random scenarios that mix every feature. Each runs in a process of its own, so that a crash or a hang names
// its seed. LOCKSTEP_MIXTURES says how many to run.
#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "common/process/pool.hpp"
#include "common/text.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

void expect(bool holds, const std::string& invariant) {
  if (!holds) {
    throw std::logic_error(invariant);
  }
}

bool agree(Seconds one, Seconds other) {
  return std::abs((one - other).value) <= 1e-6 * other.value;
}

void check_parts(const analysis::Step& step) {
  Seconds total;
  for (const auto& part : analysis::parts_of(step.breakdown)) {
    expect(part.second >= -1e-9 * step.time, "no part of a step is negative");
    total += part.second;
  }
  expect(agree(total, step.time), "the parts sum to the step");
}

void check_links(const analysis::Step& step) {
  for (size_t link = 0; link < step.links.size(); ++link) {
    expect(step.links[link].bytes <= (1 + 1e-6) * (step.machine->router->links()[link].capacity * step.time),
           "no link carries more than it can");
  }
}

void check_requests(const analysis::LoadResult& load) {
  for (size_t index = 0; const sim::RequestRecord& record : load.service.requests) {
    expect(record.sent <= record.first_token && record.first_token <= record.finished &&
               record.finished <= load.service.duration,
           "a request's times are in order");
    expect(record.queued + record.transfer <= (1 + 1e-9) * (record.finished - record.sent),
           "a request's waits are part of its latency");
    expect(record.cached_tokens < load.stream.requests[index++].input_tokens, "a prompt's end is computed");
    expect(record.preemptions == 0 || load.rules.policy == workloads::CachePolicy::Preempt,
           "no-evict preempts nobody");
  }
  expect(load.decode.busy <= 1 + 1e-9 && load.decode.peak_cache_use <= 1 + 1e-9, "nothing is more than full");
}

Seconds duration_of(const analysis::RunResult& result) {
  return result.serving ? result.serving->typical_passes.time : result.replayed().time;
}

std::string run_mixture(size_t seed) {
  const analysis::RunResult result = analysis::run(small_scenario(random_mixture(seed)));
  json_text(to_json(result));  // It refuses NaN and infinity.
  if (result.jobs) {
    for (const analysis::JobResult& job : result.jobs->jobs) {
      check_parts(job.step);
    }
    return "";
  }
  check_parts(result.replayed());
  check_links(result.replayed());
  if (const auto& whole = result.whole_run) {
    expect(agree(whole->trials.mean.wall(), whole->trials.events.back().time), "the days sum to the run");
  }
  if (result.serving) {
    check_requests(*result.serving);
  }
  if (seed % 4 == 0) {
    const analysis::Scenario saved =
        resolve(analysis::ScenarioSource(to_json(result.scenario), "saved", "."));
    const double change = duration_of(analysis::run(saved, {.fold = false})) / duration_of(result) - 1;
    // docs/congestion.md says why pauses need more room.
    const bool pauses = saved.cluster.fabric.flow_control == topology::FlowControl::Pfc;
    expect(std::abs(change) <= (pauses ? 1e-2 : 1e-6),
           fmt::format("the saved scenario, unfolded, takes as long; it changed by {:g}", change));
  }
  return "";
}

TEST_CASE("a random mixture of features is refused, or keeps every invariant", "[random][mixtures]") {
  const char* wanted = std::getenv("LOCKSTEP_MIXTURES");
  const size_t count = wanted != nullptr ? std::stoul(wanted) : 200;
  size_t refused = 0;
  const auto judge = [&](size_t seed, const TaskOutcome& outcome) {
    if (outcome.ending == TaskOutcome::Ending::Refused || outcome.ending == TaskOutcome::Ending::Failed) {
      ++refused;
    } else if (outcome.ending != TaskOutcome::Ending::Done) {
      FAIL_CHECK(fmt::format("seed {}: {}\n{}", seed, outcome.text, join(random_mixture(seed), "\n")));
    }
    return true;
  };
  run_in_children(count, run_mixture, judge, {.timeout = 10 * minute});
  if (wanted != nullptr) {
    WARN(fmt::format("{} of {} were refused", refused, count));
  }
  CHECK(refused < count / 5);
}

}  // namespace
}  // namespace lockstep::test
