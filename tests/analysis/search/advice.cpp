// Advice can be reproduced, and finds what is wrong with a job.
#include "analysis/search/advice.hpp"

#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

ScenarioSource source_with(const test::Settings& settings) {
  return {to_json(test::small_scenario(settings)), "the test", "."};
}

TEST_CASE("Each piece of advice fits in memory, and gives its stated step when it is run", "[advice]") {
  const int seed = GENERATE(range(0, 4));
  const ScenarioSource source = source_with(test::random_job(seed));
  const Advices advices = advise(source, {}, [](double) {});
  CHECK(std::ranges::is_sorted(advices.helpful, std::greater{}, &Advice::gain));
  REQUIRE(!advices.helpful.empty());
  for (const Advice& advice : advices.helpful) {
    ScenarioSource changed = source;
    for (const Setting& setting : advice.set) {
      changed.set(setting.key + "=" + setting.value);
    }
    const RunResult result = run(resolve(changed));
    CHECK(result.memory->fits);
    CHECK_THAT(result.step->time.value, test::near(advice.step.value));
    CHECK_THAT(1 + advice.gain, test::near(advices.step / advice.step));
  }
}

TEST_CASE("Removing a straggler gains its slowdown", "[advice]") {
  const Advices advices =
      advise(source_with({"cluster.gpus=1", R"(degraded.slow_gpus=[{"rank": 0, "slowdown": 2}])"}), {},
             [](double) {});
  const Advice& best = advices.helpful.at(0);
  CHECK((best.kind == AdviceKind::Hardware && best.set.front().key == "degraded.slow_gpus"));
  CHECK_THAT(best.gain, test::near(1, 1e-6));
}

TEST_CASE("Twice the bandwidth between sites halves a step that waits only for it", "[advice]") {
  const std::string links = GENERATE("[]", R"([{"between": [0, 1], "bandwidth": "2MB/s"}])");
  const Advices advices = advise(
      source_with({"cluster.gpus=16", "training.global_batch=16",
                   R"(cluster.sites={"count": 2, "bandwidth": "1MB/s"})", "cluster.sites.links=" + links}),
      {}, [](double) {});
  const auto wider = std::ranges::find(advices.helpful, "cluster.sites.bandwidth",
                                       [](const Advice& advice) { return advice.set.front().key; });
  REQUIRE(wider != advices.helpful.end());
  CHECK_THAT(wider->gain, test::near(1, 1e-3));
}

}  // namespace
}  // namespace lockstep::analysis
