// Settings that change a step's kernels: the host's pace, CUDA graphs, narrow formats and masks.
#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "common/text.hpp"
#include "support/test.hpp"
#include "workloads/training/training_case.hpp"

namespace lockstep::test {
namespace {

analysis::RunResult on_one_gpu(Settings settings) {
  settings.insert(settings.begin(), {"cluster.gpus=1", "training.global_batch=1"});
  return analysis::run(small_scenario(settings));
}

TEST_CASE("a slow host sets the pace, unless the kernels are in a CUDA graph", "[kernels]") {
  const Settings slow_host = {R"(software={"host_time": "1s"})"};
  const analysis::Step step = *on_one_gpu(slow_host).step;
  const double kernels =
      sum_over<workloads::Compute>(*step.trace, 0, [](const auto&, const workloads::Compute& compute) {
        return is_step_overhead(compute.kernel) ? 0 : 1;
      });
  CHECK_THAT(step.time.value, near(kernels, 0.001));
  CHECK_THAT(step.breakdown.wait_for_host.value, near(kernels, 0.001));
  // The optimizer's five passes are not in the graph.
  CHECK_THAT(on_one_gpu({slow_host[0], "training.cuda_graphs=true"}).step->time.value, near(5, 0.01));
}

TEST_CASE("a host that is faster than the kernels on average costs nothing", "[kernels]") {
  const auto time_with = [](const std::string& host_time) {
    return on_one_gpu({"training.seq_len=32768", R"(software={"host_time": ")" + host_time + "\"}"})
        .step->time.value;
  };
  CHECK_THAT(time_with("100us"), near(time_with("0s"), 0.001));
}

TEST_CASE("narrow formats run their own products at their own peak rates", "[kernels]") {
  const auto time_with = [](const char* setting) {
    return on_one_gpu({"cluster.gpu=b200", setting}).step->time.value;
  };
  const double s = 2048;
  const double h = 2048;
  const double in_layers = 3 * 8 * s * 2 * 12 * h * h / 2250e12;
  const double in_attention = 3 * 8 * 4 * s * s * h / 2250e12;
  const double wide = time_with("training.precision=bf16");
  CHECK_THAT(wide - time_with("training.precision=fp4"), near(in_layers * 3 / 4, 1e-6));
  CHECK_THAT(wide - time_with("training.attention_precision=fp8"), near(in_attention / 2, 1e-6));
  CHECK_THAT(refusal([] { on_one_gpu({"training.precision=fp4"}); }), contains("cannot compute in fp4"));
}

TEST_CASE("settings that the GPU has no hardware for are named", "[kernels]") {
  const Settings mx = {"training.precision=fp8", "training.scaling=mx"};
  CHECK_THAT(join(on_one_gpu(mx).warnings), contains("no hardware"));
  CHECK_THAT(join(on_one_gpu({mx[0], mx[1], "cluster.gpu=b200"}).warnings), !contains("no hardware"));
  CHECK_THAT(refusal([] { on_one_gpu({"plan.dispatch_sms=133"}); }), contains("only 132 SMs"));
}

TEST_CASE("a sequence of packed documents costs what the documents cost alone", "[kernels]") {
  const std::string software = GENERATE("software=ideal", "software=megatron-core");
  const analysis::RunResult packed =
      on_one_gpu({software, "training.seq_len=16384", "training.document_length=4096"});
  const analysis::RunResult apart =
      on_one_gpu({software, "training.seq_len=4096", "training.global_batch=4", "plan.micro_batch=4"});
  CHECK_THAT(packed.step->time.value, near(apart.step->time.value, 1e-3));
  CHECK_THAT(packed.throughput->mfu, near(apart.throughput->mfu, 1e-3));
}

TEST_CASE("the causal count of FLOPs has half of the scores", "[kernels]") {
  const analysis::RunResult result = on_one_gpu({});
  const double half_of_scores = 3.0 * 8 * 2 * 2048 * 2048 * result.throughput->tokens_per_s / 1e12;
  CHECK_THAT(result.throughput->tflops_per_gpu - result.throughput->causal_tflops_per_gpu,
             near(half_of_scores));
}

TEST_CASE("a state takes the same time for each token however long the sequence, and serving keeps only it",
          "[kernels]") {
  const Settings mixer = GENERATE(
      Settings{
          R"(model.mixers=["linear"])",
          R"(model.linear_attention={"key_heads": 4, "value_heads": 8, "key_dim": 64, "value_dim": 64})"},
      Settings{R"(model.mixers=["state-space"])",
               R"(model.state_space={"heads": 8, "head_dim": 64, "state": 64})"});
  const auto time_at = [&](const char* length) {
    return on_one_gpu({mixer[0], mixer[1], length}).step->time.value;
  };
  CHECK_THAT(time_at("training.seq_len=32768"), near(16 * time_at("training.seq_len=2048")));
  const auto cache_at = [&](const char* length) {
    return on_one_gpu({mixer[0], mixer[1], "training=null", "inference.output_tokens=2", length})
        .memory->stages[0]
        .kv_cache;
  };
  CHECK(cache_at("inference.input_tokens=8192") == cache_at("inference.input_tokens=128"));
  CHECK(cache_at("inference.input_tokens=128") >= Bytes{8 * 8 * 64 * 64 * 4});
}

TEST_CASE("uneven shares of a sequence or of the heads run at the pace of the larger", "[kernels]") {
  const auto run_with = [](const Settings& settings) { return analysis::run(small_scenario(settings)); };
  const analysis::RunResult padded = run_with({"plan.tp=4", "plan.cp=2", "training.seq_len=4100"});
  CHECK_THAT(join(padded.warnings), contains("padded to 4,104"));
  CHECK(padded.step->time == run_with({"plan.tp=4", "plan.cp=2", "training.seq_len=4104"}).step->time);

  const analysis::RunResult traded =
      run_with({"plan.cp=8", "plan.cp_exchange=all-to-all", "model.heads=28", "model.head_dim=64"});
  CHECK(sum_over<workloads::Compute>(*traded.step->trace, 0,
                                     [](const auto&, const workloads::Compute& compute) {
                                       const auto* attention = std::get_if<Attention>(&compute.kernel);
                                       return attention != nullptr && attention->heads != 4 ? 1 : 0;
                                     }) == 0);
  CHECK_THAT(join(traded.warnings), contains("those with 4"));
}

}  // namespace
}  // namespace lockstep::test
