// A scenario's `algorithms`.
#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "common/text.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using sim::Algorithm;
using workloads::Purpose;

analysis::RunResult forcing(const std::string& algorithms, int zero = 0) {
  return analysis::run(small_scenario({"cluster.gpus=32", "plan.tp=4", "plan.sequence_parallel=false",
                                       "plan.zero=" + std::to_string(zero), "algorithms=" + algorithms}));
}

std::set<Algorithm> used_for(Purpose purpose, const analysis::RunResult& result) {
  std::set<Algorithm> used;
  for (const sim::AlgorithmUse& use : result.step->algorithm_uses) {
    if (use.purpose == purpose) {
      used.insert(use.algorithm);
    }
  }
  return used;
}

TEST_CASE("a kind of traffic goes before a kind of collective", "[algorithms]") {
  const analysis::RunResult result = forcing(R"({"dp": "tree", "all_reduce": "ring"})");
  CHECK(used_for(Purpose::Dp, result) == std::set{Algorithm::Tree});
  CHECK(used_for(Purpose::Tp, result) == std::set{Algorithm::Ring});
  CHECK(result.warnings.empty());
}

TEST_CASE("an algorithm that cannot run, or has nothing to run, is pointed out", "[algorithms]") {
  CHECK_THAT(join(forcing(R"({"dp": "tree"})", 1).warnings),
             contains("algorithms.dp is tree") && contains("all_gather as ring"));
  CHECK_THAT(join(forcing(R"({"cp": "ring"})").warnings), contains("algorithms.cp has no effect"));
}

}  // namespace
}  // namespace lockstep::test
