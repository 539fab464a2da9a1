// What a job reserves, whether it fits, and what would make it fit.
#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "analysis/search/remedies.hpp"
#include "common/text.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

TEST_CASE("a job fits only if what it reserves does", "[memory]") {
  const analysis::MemoryFit roomy = training_memory_fit(small_scenario());
  const auto fits_in = [](Bytes size) {
    return training_memory_fit(small_scenario({"cluster.gpu.memory=" + exact(size)})).fits;
  };
  CHECK(roomy.reserved > roomy.cached);
  CHECK(fits_in(roomy.reserved + Bytes{1}));
  CHECK(!fits_in(roomy.cached));
  Bytes sum;
  for (const auto& part : split_of(roomy)) {
    sum += part.second;
  }
  CHECK_THAT(sum.value, near(roomy.reserved.value));
}

TEST_CASE("each remedy makes the job fit, and the cheapest comes first", "[memory]") {
  const Settings job = {"model=llama3.1-8b",
                        "software=megatron-core",
                        "training.seq_len=8192",
                        "training.global_batch=32",
                        "plan.dp=8",
                        "plan.micro_batch=2",
                        GENERATE(as<std::string>{}, "cluster.gpu.memory=80GiB", "cluster.gpu.memory=20GiB")};
  const analysis::RunResult result = analysis::run(small_scenario(job));
  REQUIRE(!result.memory->fits);
  CHECK_THAT(join(result.warnings), contains("activations"));
  const std::vector<analysis::Remedy> remedies = memory_remedies(result.scenario);
  REQUIRE(!remedies.empty());
  CHECK(std::ranges::is_sorted(remedies, {}, &analysis::Remedy::slowdown));
  for (const analysis::Remedy& remedy : remedies) {
    Settings changed = job;
    changed.insert(changed.end(), remedy.settings.begin(), remedy.settings.end());
    INFO(join(remedy.settings));
    const analysis::MemoryFit memory = training_memory_fit(small_scenario(changed));
    CHECK(memory.fits);
    CHECK(memory.reserved == remedy.reserved);
  }
}

}  // namespace
}  // namespace lockstep::test
