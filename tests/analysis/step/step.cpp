// Training steps against closed forms and published figures.
#include <cmath>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using analysis::Culprit;
using analysis::RunResult;
using workloads::Purpose;

// Of small_scenario.
constexpr double hidden = 2048;
constexpr double tokens = 2048;
constexpr double peak = 989e12;
constexpr double layer_weights = 4 * hidden * hidden + 2 * hidden * 8192;
constexpr double layer_flops = 3 * tokens * (2 * layer_weights + 4 * tokens * hidden);

RunResult result_of(const Settings& settings) {
  return analysis::run(small_scenario(settings));
}

/// A pipeline in which only the layers take time.
double pipeline_time(int stages, int micro_batches, const std::string& schedule, int chunks = 1) {
  return result_of({"model.vocab=1", "cluster.scale_up_bandwidth=1PB/s", "plan.schedule=" + schedule,
                    "cluster.gpus=" + std::to_string(stages), "plan.pp=" + std::to_string(stages),
                    "plan.virtual_stages=" + std::to_string(chunks),
                    "training.global_batch=" + std::to_string(micro_batches)})
      .step->time.value;
}

TEST_CASE("one ideal GPU runs the model's FLOPs at peak, with no traffic", "[step]") {
  const RunResult result =
      result_of({"cluster.gpus=1", GENERATE("training.attention=flash", "training.attention=unfused")});
  CHECK_THAT(result.step->time.value, near(8 * (8 * layer_flops + 6 * tokens * 4096 * hidden) / peak));
  CHECK_THAT(result.throughput->mfu, near(1));
  CHECK(result.step->diagnosis.tiers.empty());
}

TEST_CASE("a pipeline's bubble is p - 1 slots of a virtual stage", "[step]") {
  const double slot = 2 * layer_flops / peak;
  CHECK_THAT(pipeline_time(4, 8, "gpipe"), near((8 + 3) * slot, 1e-4));
  CHECK_THAT(pipeline_time(4, 8, "1f1b"), near((8 + 3) * slot, 1e-4));
  CHECK_THAT(pipeline_time(4, 8, "1f1b", 2), near((8 + 3.0 / 2) * slot, 1e-4));
  CHECK_THAT(pipeline_time(4, 10, "1f1b", 2), near((10 + 3.0 / 2) * slot, 1e-4));
  // With zero-bubble it is p - 1 times F + B - W, where attention's whole backward pass belongs to B.
  const double attention = 2 * 4 * tokens * tokens * hidden / peak;
  CHECK_THAT(pipeline_time(4, 8, "zero-bubble") - 8 * slot, near(3 * (slot / 3 + 2 * attention), 0.1));
  // With fewer micro-batches than stages; and with one, the sum of all stages.
  CHECK_THAT(pipeline_time(4, 2, "1f1b"), near((2 + 3) * slot, 1e-4));
  CHECK_THAT(pipeline_time(4, 1, "1f1b"), near(4 * slot, 1e-4));
}

TEST_CASE("the bubble is reported as such", "[step]") {
  const RunResult result =
      result_of({"model.vocab=1", "cluster.scale_up_bandwidth=1PB/s", "cluster.gpus=4", "plan.pp=4"});
  CHECK_THAT(result.step->breakdown.bubble.value, near(3 * 2 * layer_flops / peak, 1e-3));
  CHECK(result.step->breakdown.wait.value == 0);
}

TEST_CASE("doubling dp at a fixed batch halves each rank's compute", "[step]") {
  CHECK_THAT(result_of({"cluster.gpus=4"}).step->breakdown[Purpose::Compute] /
                 result_of({"cluster.gpus=8"}).step->breakdown[Purpose::Compute],
             near(2));
}

TEST_CASE("tensor parallelism beyond a node crosses the NICs and is slower for it", "[step]") {
  const Settings wide = {"cluster.gpus=16", "plan.tp=16", "software=megatron-core"};
  Settings in_one_node = wide;
  in_one_node.emplace_back("cluster.gpus_per_node=16");
  const RunResult across = result_of(wide);
  const RunResult inside = result_of(in_one_node);
  CHECK(across.step->diagnosis.tiers.size() > inside.step->diagnosis.tiers.size());
  CHECK(across.step->breakdown[Purpose::Tp] > 1.1 * inside.step->breakdown[Purpose::Tp]);
}

TEST_CASE("one slow GPU sets everyone's pace, and is named", "[step]") {
  const Settings job = {"cluster.gpus=64",
                        "training.global_batch=64",
                        "plan.tp=2",
                        "cluster.nic_bandwidth=1PB/s",
                        "cluster.gpu.host_link=1PB/s",
                        "cluster.scale_up_bandwidth=1PB/s"};
  Settings slow = job;
  slow.emplace_back(R"(degraded.slow_gpus=[{"rank": 37, "slowdown": 1.5}])");
  const RunResult healthy = result_of(job);
  const RunResult result = result_of(slow);
  CHECK_THAT(result.step->time / healthy.step->time, near(1.5, 1e-3));
  CHECK_THAT(result.step->breakdown.wait / healthy.step->time, near(0.5 * 63 / 64, 1e-2));
  CHECK(healthy.step->diagnosis.held_back_by == Culprit::Nothing);
  CHECK(result.step->diagnosis.held_back_by == Culprit::Rank);
  CHECK(result.step->diagnosis.rank == 37);
  CHECK(healthy.step->classes == 1);
}

TEST_CASE("a scenario that was not resolved for its workload is refused", "[step]") {
  using namespace analysis;
  const auto source = ScenarioSource::from_file(test::project_file("examples/tutorial.json"));
  CHECK_THAT(test::refusal([&] { run(resolve(source, Needs::Cluster)); }), test::contains("Needs::Workload"));
  CHECK_THAT(test::refusal([] { run(Scenario{}); }), test::contains("Needs::Workload"));
}

TEST_CASE("one slow NIC is named", "[step]") {
  const RunResult result = result_of({"cluster.gpus=64", "training.global_batch=64",
                                      R"(degraded.slow_nics=[{"node": 5, "nic": 2, "slowdown": 8}])"});
  CHECK(result.step->diagnosis.held_back_by == Culprit::Link);
  CHECK_THAT(result.step->diagnosis.link->name, contains("node5/nic2"));
}

TEST_CASE("Llama 3 405B comes within 10% of Meta's throughput", "[step]") {
  const auto tflops = [](const std::string& gpus) {
    const RunResult result =
        result_of({"model=llama3.1-405b", "software=megatron-core", "cluster.gpus=" + gpus,
                   R"(plan={"tp": 8, "pp": 16, "virtual_stages": 8})",
                   R"(training={"global_batch": 2048, "seq_len": 8192})"});
    CHECK(result.step->classes < 100);
    return result.throughput->tflops_per_gpu;
  };
  // arXiv 2407.21783, Table 4.
  const double smaller = tflops("8192");
  const double larger = tflops("16384");
  CHECK(std::abs(smaller / 430 - 1) <= 0.1);
  CHECK(std::abs(larger / 400 - 1) <= 0.1);
  CHECK(larger < smaller);
}

}  // namespace
}  // namespace lockstep::test
