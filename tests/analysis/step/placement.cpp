// Keeping a plan's groups inside NVLink domains, and saying so where that fails.
#include <set>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::test {
namespace {

/// Two expert groups of 64, in racks of 72.
analysis::RunResult on_racks(const Settings& changes = {}) {
  Settings settings = {"cluster.gpu=gb200", "cluster.gpus=128", "model.experts=128",
                       "model.top_k=2",     "plan.ep=64",       "training.global_batch=128"};
  settings.insert(settings.end(), changes.begin(), changes.end());
  return analysis::run(small_scenario(settings));
}

TEST_CASE("a job takes from each rack the most that keeps its groups whole", "[placement]") {
  const analysis::RunResult result = on_racks();
  CHECK(result.scenario.cluster.installed_gpus == 144);
  CHECK(result.step->machine->gpu_of_rank[63] == 63);
  CHECK(result.step->machine->gpu_of_rank[64] == 72);
  CHECK(result.step->diagnosis.idle_gpus == 16);
  CHECK(result.warnings.empty());
  CHECK(on_racks({"plan.ep=8"}).step->diagnosis.idle_gpus == 0);
  CHECK(on_racks({"plan.ep=32", "cluster.segment_gpus=32"}).step->diagnosis.idle_gpus == 4 * 40);
}

TEST_CASE("random placement moves whole groups", "[placement]") {
  const analysis::RunResult packed = on_racks({"plan.ep=16", "cluster.installed_gpus=720"});
  const analysis::RunResult random =
      on_racks({"plan.ep=16", "cluster.installed_gpus=720", "cluster.placement=random"});
  CHECK(random.step->diagnosis.domains > packed.step->diagnosis.domains);
  CHECK(random.warnings.empty());
}

TEST_CASE("groups that cannot be kept whole are named with the setting", "[placement]") {
  const Settings cramped = GENERATE(
      Settings{"cluster.installed_gpus=128"}, Settings{"cluster.segment_gpus=72"},
      Settings{"cluster.nodelist=node[0-31]", "cluster.installed_gpus=144"}, Settings{"plan.ep=128"});
  const analysis::RunResult result = on_racks(cramped);
  CHECK_THAT(join(result.warnings), contains("expert groups") && contains("cluster.segment_gpus"));
  CHECK(result.step->breakdown[workloads::Purpose::Ep] > on_racks().step->breakdown[workloads::Purpose::Ep]);
}

TEST_CASE("segments that do not fit are refused", "[placement]") {
  CHECK_THAT(refusal([] { on_racks({"cluster.segment_gpus=73"}); }), contains("more than the 72"));
  CHECK_THAT(refusal([] {
               on_racks({"cluster.segment_gpus=32", "cluster.installed_gpus=144"});
             }),
             contains("gets 64 of the 128"));
}

TEST_CASE("uneven blocks each give what they can", "[placement]") {
  const ScratchFolder folder;
  const std::string file = folder.write(
      "blocks.conf", "BlockName=a Nodes=a[1-9]\nBlockName=b Nodes=b[1-7]\nBlockName=c Nodes=c[1-18]\n");
  const analysis::RunResult result = on_racks({"cluster.gpus=96", "training.global_batch=96", "plan.ep=32",
                                               "cluster.fabric.kind=file", "cluster.fabric.file=" + file});
  CHECK(result.step->machine->gpu_of_rank[32] == (9 + 7) * 4);
  CHECK(result.step->diagnosis.idle_gpus == 4 + 8);
}

TEST_CASE("a tensor-parallel size that does not divide a node leaves GPUs idle in each", "[placement]") {
  const analysis::RunResult result = analysis::run(small_scenario(
      {"cluster.gpus=24", "plan.tp=6", "model.heads=24", "model.hidden=3072", "model.ffn=12288"}));
  CHECK(result.step->diagnosis.nodes == 4);
  CHECK(platforms::job_nodes(result.scenario.cluster) == 4);
  CHECK(result.step->diagnosis.idle_gpus == 8);
}

TEST_CASE("an order that spreads a group is pointed out, and the better one is not", "[placement]") {
  Settings settings = {"cluster.gpus=32", "plan.pp=4", "plan.ep=8", "model.experts=8", "model.top_k=2"};
  CHECK_THAT(join(analysis::run(small_scenario(settings)).warnings),
             contains("up to 4 NVLink domains") && contains("plan.order=tp-cp-dp-pp"));
  settings.emplace_back("plan.order=tp-cp-dp-pp");
  CHECK(analysis::run(small_scenario(settings)).warnings.empty());
}

TEST_CASE("no group of any plan reaches across the edge of a run", "[placement]") {
  workloads::Plan plan = {
      .tp = GENERATE(1, 2, 3), .cp = GENERATE(1, 2), .pp = 2, .ep = GENERATE(2, 3, 6), .dp = 6};
  plan.order = GENERATE("tp-cp-pp-dp", "tp-cp-dp-pp", "dp-tp-pp-cp");
  plan.split_experts = GENERATE(true, false);
  for (const auto kind : {workloads::Group::Tp, workloads::Group::Ep}) {
    const int run = run_length(plan, kind);
    const auto is_whole = [&](const std::vector<int>& group) {
      return group.front() / run == group.back() / run;
    };
    CHECK(std::ranges::all_of(communicator_of(plan, kind).groups, is_whole));
  }
}

TEST_CASE("a PCIe node follows the GPU's host link, and never exceeds it", "[placement]") {
  const auto rate_with = [](const std::string& setting) {
    const std::string card =
        R"(cluster.gpu={"memory": "32GB", "memory_bandwidth": "1TB/s", "tflops": {"bf16": 200}, "host_link": "63GB/s"})";
    return analysis::run(small_scenario({card, "training=null", "collective.bytes=1GB", setting}))
        .collective->bus_bandwidth.value;
  };
  CHECK_THAT(rate_with("seed=1"), near(63e9));
  CHECK_THAT(rate_with("cluster.gpu.host_link=8GB/s"), near(8e9));
  CHECK_THAT(rate_with("cluster.gpu.node.scale_up_bandwidth=20GB/s"), near(20e9));
  CHECK_THAT(rate_with("cluster.scale_up_bandwidth=99GB/s"), near(63e9));
}

}  // namespace
}  // namespace lockstep::test
