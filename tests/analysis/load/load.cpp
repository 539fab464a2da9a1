// A server whose passes come from the replay.
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/load/deployment.hpp"
#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "common/random.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using analysis::LoadResult;

/// Llama 3.1 8B on one H100.
analysis::Scenario server_with(const Settings& more) {
  Settings settings = {"training=null", "model=llama3.1-8b", "cluster.gpus=1", "software=vllm",
                       R"(inference={"input_tokens": 1000, "output_tokens": 100})"};
  settings.insert(settings.end(), more.begin(), more.end());
  return small_scenario(settings);
}

LoadResult served(const Settings& settings) {
  return *analysis::run(server_with(settings)).serving;
}

Seconds tabled_time(const analysis::Deployment& deployment, const std::vector<sim::ScheduledPass>& passes) {
  std::vector<sim::StageTime> stages(deployment.server().decode.stages);
  deployment.server().decode.time_pass(0, passes, stages);
  Seconds time;
  for (const sim::StageTime& stage : stages) {
    time += stage.busy + stage.handover;
  }
  return time;
}

TEST_CASE("interpolated passes stay near whole replays", "[load]") {
  Settings settings =
      GENERATE(Settings{}, Settings{"model=llama3.1-70b", "cluster.gpus=8", "plan.tp=4", "plan.pp=2"},
               Settings{"model=mixtral-8x7b", "cluster.gpus=8", "plan.ep=8", "plan.expert_dispatch=deepep"});
  settings.insert(settings.end(),
                  {"inference.load.requests=1", "software.sequence_overhead=0s", "software.load_slowdown=0"});
  INFO(join(settings, " "));
  const analysis::Scenario scenario = server_with(settings);
  const analysis::Deployment deployment(scenario, stream_of(scenario), {});
  sim::Machine& machine = *deployment.machine();

  constexpr int shapes = 60;
  Random random(1, "shapes");
  const auto up_to = [&](double most) { return std::llround(std::pow(most, random.uniform())); };
  double total_error = 0;
  for (int index = 0; index < shapes; ++index) {
    workloads::ForwardPass shape = {{up_to(256), 1, 1 + up_to(16384)}};
    if (const std::int64_t queries = 1 + up_to(8192); index % 2 == 0) {
      shape.insert(shape.begin(), {1, queries, queries + up_to(8192) - 1});
    }
    const Seconds whole = sim::replay(serving_trace(deployment.decode().serving, {{shape}}), machine).time;
    const double error = std::abs(
        tabled_time(deployment, std::vector(deployment.server().decode.in_step, sim::ScheduledPass{shape})) /
            whole -
        1);
    CAPTURE(shape.front().queries, shape.back().sequences, shape.back().keys);
    CHECK(error < 0.1);
    total_error += error;
  }
  CHECK(total_error / shapes < 0.015);
}

TEST_CASE("one client's requests take as long as a fixed batch of one", "[load]") {
  const Settings same_kernels = {
      R"(software={"request_overhead": "0s", "sequence_overhead": "0s", "load_slowdown": 0})"};
  const analysis::InferenceResult batch = *analysis::run(server_with(same_kernels)).inference;
  const LoadResult load = served({same_kernels.front(), "inference.load.concurrency=1"});
  CHECK_THAT(load.figures.ttft.mean().value, near(batch.ttft.value, 0.02));
  CHECK_THAT(load.figures.time_per_token.mean().value, near(batch.time_per_token.value, 0.02));
}

TEST_CASE("replicas that share experts divide one replica's tokens among them", "[load]") {
  const analysis::Scenario scenario =
      server_with({"model=mixtral-8x7b", "cluster.gpus=8", "plan.ep=8", "inference.load.requests=1"});
  const analysis::Deployment deployment(scenario, stream_of(scenario), {});
  std::vector<sim::ScheduledPass> passes(8, {{{1, 8192, 8192}}});
  const Seconds all_busy = tabled_time(deployment, passes);
  std::fill(passes.begin() + 1, passes.end(), sim::ScheduledPass{});
  // Each token takes 2 x 3 x 4,096 x 14,336 multiply-adds in each of 32 layers, at no more than the peak
  // rate.
  const Seconds experts{8192 * 2 * (2.0 * 3 * 4096 * 14336) * 32 / 989e12};
  CHECK(tabled_time(deployment, passes) < all_busy - experts * (7.0 / 8));
  CHECK(tabled_time(deployment, passes) > experts / 8);
}

TEST_CASE("a cache crosses the fabric at the rate of its NICs", "[load]") {
  const LoadResult result =
      served({"software=ideal", "cluster.gpus=2", "cluster.gpus_per_node=1", "cluster.nic_bandwidth=1GB/s",
              "inference.prefill.gpus=1", "inference.input_tokens=4096", "inference.load.concurrency=1"});
  // Keys and values, for 32 layers and 8 heads of 128 numbers, in two bytes each.
  CHECK_THAT(result.figures.cache_transfer.mean().value, near(4096.0 * 2 * 32 * 8 * 128 * 2 / 1e9, 0.1));
}

TEST_CASE("a server is overloaded beyond the rate at which it empties a queue", "[load]") {
  const double capacity = served({"inference.load.requests=3000"}).figures.requests_per_s;
  const auto at = [&](double share) {
    return analysis::run(server_with({fmt::format("inference.load.requests_per_s={}", share * capacity)}));
  };
  CHECK(at(0.7).warnings.empty());
  CHECK(!at(0.7).serving->is_overloaded());
  const analysis::RunResult overloaded = at(2);
  CHECK_THAT(join(overloaded.warnings), contains("the server is overloaded"));
  CHECK_THAT(overloaded.serving->sustained->answered_per_s, near(capacity, 0.05));
  // So few requests are over before any has to wait, since the batch can still grow.
  CHECK(
      served({fmt::format("inference.load.requests_per_s={}", 1.1 * capacity), "inference.load.requests=200"})
          .is_overloaded());
}

TEST_CASE("a server is overloaded when its caches need more than the link can carry", "[load]") {
  const double capacity = 1e8 / (1000.0 * 2 * 32 * 8 * 128 * 2);
  const auto at = [&](double share) {
    return served({"software=ideal", "cluster.gpus=2", "cluster.gpus_per_node=1",
                   "cluster.nic_bandwidth=0.1GB/s", "inference.prefill.gpus=1",
                   fmt::format("inference.load.requests_per_s={}", share * capacity)});
  };
  CHECK(!at(0.8).is_overloaded());
  CHECK(at(1.2).is_overloaded());
  CHECK_THAT(at(1.2).sustained->answered_per_s, near(capacity, 0.05));
}

TEST_CASE("a burst that a server recovers from is no overload, wherever it lies", "[load]") {
  const int burst = GENERATE(0, 50, 99);
  std::string trace = "time_s,input_tokens,output_tokens\n";
  for (int second = 0; second < 100; ++second) {
    for (int request = 0; request < (second == burst ? 400 : 1); ++request) {
      trace += fmt::format("{},1000,100\n", second);
    }
  }
  const ScratchFolder folder;
  CHECK(!served({"inference.load.trace=" + folder.write("r.csv", trace)}).is_overloaded());
}

TEST_CASE("the highest rate meets the targets, and a higher one does not", "[load]") {
  const auto at = [](double rate) {
    return served({fmt::format("inference.load.requests_per_s={}", rate), "inference.load.requests=2000",
                   R"(inference.targets={"ttft": "300ms", "time_per_token": "25ms"})"});
  };
  const double highest = at(1).sizing->highest->requests_per_s;
  const LoadResult below = at(0.97 * highest);
  CHECK(below.meets_targets);
  CHECK(below.figures.ttft.percentile(90) <= Seconds{0.3});
  CHECK(below.figures.time_per_token.percentile(90) <= Seconds{0.025});
  CHECK(!at(1.05 * highest).meets_targets);
  // No H100 reads 16 GB of weights in a millisecond.
  CHECK(!served({"inference.load.concurrency=1", "inference.targets.time_per_token=1ms"}).sizing->highest);
}

TEST_CASE("the table of requests reads back as the trace that it came from", "[load]") {
  const LoadResult result = served({R"(inference.load={"requests_per_s": 5, "requests": 200})",
                                    R"(inference.input_tokens={"min": 10, "max": 3000})"});
  const ScratchFolder folder;
  const LoadResult again = served({"inference.load.trace=" + folder.write("r.csv", requests_csv(result))});
  CHECK(again.figures.input_tokens == result.figures.input_tokens);
  CHECK_THAT(again.figures.latency.mean().value, near(result.figures.latency.mean().value, 1e-3));
}

TEST_CASE("the engine's own memory is set aside", "[load][memory]") {
  // vLLM held 81,536 tokens of this 14B model on two such cards (vllm-project/vllm#13061).
  const Settings two_cards = {
      R"(model={"layers": 48, "hidden": 5120, "heads": 40, "kv_heads": 8, "ffn": 13824, "vocab": 152064,
                "mlp": "swiglu"})",
      R"(cluster={"gpus": 2, "gpu": {"name": "card", "memory": "23.55GiB", "memory_bandwidth": "1008GB/s",
                                     "tflops": {"bf16": 165}}})",
      "plan.tp=2"};
  Settings settings = two_cards;
  settings.insert(settings.end(), {"inference.load.requests=1", "inference.scheduler.memory_fraction=0.98"});
  CHECK_THAT(served(settings).decode.cache_tokens, near(81'536, 0.05));
  settings = two_cards;
  settings.insert(settings.end(), {"software=tensorrt-llm", "inference.output_tokens=99000"});
  CHECK(!analysis::run(server_with(settings)).inference->memory.fits);

  // Of this one, SGLang held 367,404 tokens and vLLM 178,880 (vllm-project/vllm#21348).
  const int batch = analysis::run(server_with({"model=qwen3-235b-a22b", "cluster.gpus=4", "plan.tp=4",
                                               "software=tensorrt-llm", "inference.precision=fp8",
                                               "inference.output_tokens=24", "inference.batch=max"}))
                        .inference->batch;
  CHECK(batch * 1024 > 178'880);
  CHECK(batch * 1024 < 367'404);
}

TEST_CASE("a load that no replica can hold is refused with a remedy", "[load]") {
  CHECK_THAT(refusal([] {
               served({"model=llama3.1-70b", "inference.load.requests=1"});
             }),
             contains("raise plan.tp"));
  CHECK_THAT(refusal([] {
               served({"inference.load.requests=1e6", "inference.output_tokens=5000"});
             }),
             contains("set it to at most"));
}

}  // namespace
}  // namespace lockstep::test
