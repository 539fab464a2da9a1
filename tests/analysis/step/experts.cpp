// Expert layers in a replayed step: what each dispatcher sends, what overlap hides, and a router's imbalance.
#include <fmt/core.h>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "support/test.hpp"
#include "workloads/formats/native/native.hpp"
#include "workloads/trace/token_copies.hpp"
#include "workloads/training/training_case.hpp"

namespace lockstep::test {
namespace {

using workloads::Purpose;

constexpr double routed_tokens = 2048;
constexpr double token_bytes = 2048 * 2;
/// Dispatch and combine, forward and backward, in each layer.
constexpr double token_moves = 4 * 8;

analysis::RunResult run_experts(Settings more) {
  more.insert(more.begin(), {"cluster.gpus=32", "model.experts=256", "model.top_k=8", "model.ffn=256",
                             "plan.ep=32", "training.global_batch=32", "cluster.fabric.kind=rail-optimized"});
  return analysis::run(small_scenario(more));
}

TEST_CASE("a token reaches the published numbers of DeepSeek-V3's nodes", "[experts]") {
  workloads::TokenRouting routing = {.experts = 256, .top_k = 8};
  CHECK_THAT(holders_reached(routing, 2), near(1.99, 0.002));
  CHECK_THAT(holders_reached(routing, 4), near(3.61, 0.002));
  CHECK_THAT(holders_reached(routing, 8), near(5.29, 0.002));
  CHECK_THAT(holders_reached(routing, 256), near(8));
  routing.groups = 8;
  routing.top_groups = 4;
  CHECK_THAT(holders_reached(routing, 8), near(3.98, 0.002));
  CHECK_THAT(holders_reached(routing, 1), near(1));
  routing.top_groups = 1;
  CHECK_THAT(holders_reached(routing, 2), near(1));
}

TEST_CASE("each dispatcher's time is that of its copies through a NIC", "[experts]") {
  const auto seconds = [](Settings settings) {
    settings.emplace_back("plan.dp_overlap=false");
    return run_experts(settings).step->breakdown[Purpose::Ep].value;
  };
  const double one_copy = token_moves * routed_tokens * token_bytes / 50e9;
  // Three of the four nodes are others'.
  CHECK_THAT(seconds({}), near(8 * 0.75 * one_copy, 1e-6));
  CHECK_THAT(seconds({"plan.expert_dispatch=deepep"}), near(3.614 * 0.75 * one_copy, 1e-3));
  CHECK_THAT(seconds({"plan.expert_dispatch=deepep", "model.expert_groups=4", "model.top_groups=1",
                      "cluster.scale_up_bandwidth=9TB/s"}),
             near(0.75 * one_copy, 1e-6));
  // Half of the moves go toward the experts, at 1 + 4/128 bytes a value.
  CHECK_THAT(seconds({"training.dispatch_precision=fp8"}),
             near(8 * 0.75 * one_copy * (2 + 1 + 4.0 / 128) / 4, 1e-6));
  // A ring brings the other 31 ranks' tokens through a node's 8 NICs.
  CHECK_THAT(seconds({"plan.expert_dispatch=all-gather"}), near(31.0 / 8 * one_copy, 1e-6));
}

TEST_CASE("overlap hides the tokens' travel in every pass but the first and the last", "[experts]") {
  const auto exposed = [](int micro_batches, bool overlap) {
    return run_experts({fmt::format("training.global_batch={}", 32 * micro_batches), "model.ffn=16384",
                        "plan.dp_overlap=false", "training.seq_len=16384", "plan.expert_dispatch=deepep",
                        "cluster.nic_bandwidth=3200Gb/s", "cluster.gpu.host_link=1TB/s",
                        fmt::format("plan.expert_overlap={}", overlap)})
        .step->breakdown[Purpose::Ep]
        .value;
  };
  CHECK_THAT(exposed(6, false), near(3 * exposed(2, false), 1e-6));
  CHECK_THAT(exposed(6, true), near(exposed(2, true), 1e-6));
}

TEST_CASE("a library's kernel takes its cores from the compute beside it", "[experts]") {
  const auto compute = [](int sms) {
    return run_experts({"software=megatron-core", "training.global_batch=128", "plan.expert_overlap=true",
                        "plan.expert_dispatch=hybrid-ep", "training.cuda_graphs=true",
                        fmt::format("plan.dispatch_sms={}", sms)})
        .step->breakdown[Purpose::Compute];
  };
  CHECK(compute(64) > compute(32));
}

TEST_CASE("expert tensor parallelism divides the experts' weights, and not their work", "[experts]") {
  const auto with = [](int slices) {
    return run_experts({"plan.tp=4", "plan.ep=4", "plan.zero=0", fmt::format("plan.expert_tp={}", slices)});
  };
  const double experts = 8.0 * 256 / 4 * 2 * 2048 * 256;
  for (const int slices : {2, 4, 8}) {
    CAPTURE(slices);
    CHECK_THAT((with(1).memory->stages[0].weights - with(slices).memory->stages[0].weights).value,
               near(2 * experts * (1 - 1.0 / slices)));
    CHECK_THAT(flops(*with(slices).step->trace, 0), near(flops(*with(1).step->trace, 0)));
  }
}

TEST_CASE("a real router slows the step, and each layer has its own busiest rank", "[experts]") {
  const analysis::RunResult real = run_experts({"training.balanced_routing=false"});
  CHECK(real.step->time > run_experts({}).step->time);
  std::set<std::ptrdiff_t> busiest;
  for (const workloads::Load& load : real.step->trace->loads) {
    busiest.insert(std::ranges::max_element(load.of_rank) - load.of_rank.begin());
  }
  CHECK(real.step->trace->loads.size() == 8);
  CHECK(busiest.size() > 1);
}

TEST_CASE("dropped tokens do not count toward MFU", "[experts]") {
  const analysis::RunResult result =
      run_experts({"training.capacity_factor=0.25", "plan.ep=1", "cluster.gpus=1", "model.ffn=8192"});
  CHECK_THAT(result.throughput->mfu, near(1, 1e-6));
}

TEST_CASE("a trace with every new kind of operation is saved and read back whole", "[experts]") {
  const analysis::RunResult result =
      run_experts({"plan.expert_dispatch=hybrid-ep", "plan.expert_overlap=true", "training.global_batch=64",
                   "training.precision=fp8", "training.scaling=mx", "training.cuda_graphs=true",
                   "training.compiled=true", "training.document_length=512", "plan.offload_layers=2",
                   "training.balanced_routing=false", "model.expert_groups=4", "model.top_groups=2"});
  CHECK(workloads::parse_native(native_text(*result.step->trace), "the test") == *result.step->trace);
}

}  // namespace
}  // namespace lockstep::test
