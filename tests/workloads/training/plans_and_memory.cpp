// Which plans are refused, how layers are placed, and what each GPU then holds.
#include <numeric>

#include "common/text.hpp"
#include "support/test.hpp"
#include "workloads/formats/model_source.hpp"
#include "workloads/plan/stages.hpp"
#include "workloads/training/training_case.hpp"

namespace lockstep::test {
namespace {

using namespace workloads;
using T = TrainingCase;

std::string refusal_of(TrainingCase job) {
  return refusal([&] { job.resolve(); });
}

/// What one more layer adds to the activations of a job without a pipeline.
double activations_of_a_layer(TrainingCase job) {
  const Bytes before = job.memory().front().activations;
  ++job.model.layers;
  return (job.memory().front().activations - before).value;
}

TEST_CASE("degrees that miss the GPU count are refused with their product", "[plan]") {
  TrainingCase job(16384);
  job.model = load_model("llama3.1-405b");
  job.plan = {.tp = 8, .cp = 16, .pp = 16, .dp = 4};
  CHECK_THAT(refusal_of(job), contains("plan.dp") && contains("8,192") && contains("set plan.dp to 8"));
  job.plan = {.tp = 8, .pp = 3};
  CHECK_THAT(refusal_of(job), contains("24 GPUs") && contains("16,384"));
  job.plan = {.tp = 1 << 21, .cp = 1 << 21, .pp = 1 << 21, .virtual_stages = 1 << 21};
  CHECK_THAT(refusal_of(job), contains("does not divide cluster.gpus"));
}

TEST_CASE("tp must divide the heads, but the vocabulary is padded", "[plan]") {
  TrainingCase job(8);
  job.model.heads = 52;
  job.model.head_dim = 128;
  job.plan.tp = 8;
  CHECK_THAT(refusal_of(job), contains("plan.tp") && contains("52 heads") && contains("1, 2, 4, 13"));

  job.model.vocab = 50257;
  job.plan.tp = 2;
  job.resolve();
  CHECK_THAT(join(job.warnings), contains("50,257 is padded to 50,258"));
}

TEST_CASE("key/value heads are copied when tp outnumbers them", "[plan]") {
  TrainingCase job(16);
  job.model.kv_heads = 2;
  job.plan.tp = 16;
  // Each rank has one head of 64 for queries, keys, values and outputs.
  const double layer = 4 * 64 * T::h + 2 * T::h * T::f / 16 + 2 * T::h;
  CHECK_THAT(job.memory().front().weights.value,
             near(2 * (T::layers * layer + 2 * T::vocab * T::h / 16 + T::h)));
  CHECK_THAT(join(job.warnings), contains("computed on 8 GPUs"));
}

TEST_CASE("each impossible setting is refused under its key", "[plan]") {
  using Change = void (*)(TrainingCase&);
  const std::vector<std::pair<const char*, Change>> cases = {
      {"plan.order", [](T& job) { job.plan.order = "tp-cp-ep-dp-pp"; }},
      {"plan.ep", [](T& job) { job.plan.ep = 2; }},
      {"plan.ep", [](T& job) { job.model.experts = job.model.top_k = job.plan.ep = 16; }},
      {"plan.virtual_stages", [](T& job) { job.plan.pp = job.plan.virtual_stages = 4; }},
      {"plan.layers_per_stage",
       [](T& job) {
         job.plan.layers_per_stage = {4, 4};
       }},
      {"plan.layers_per_stage", [](T& job) { job.plan.layers_per_stage = {{7}}; }},
      {"plan.shard_group", [](T& job) { job.plan.shard_group = 3; }},
      {"training.global_batch", [](T& job) { job.training.global_batch = 12; }},
      {"training.global_batch", [](T& job) { job.training.global_batch = 1 << 30; }},
      {"training.precision", [](T& job) { job.training.precision = Precision::Int4; }},
      {"training.gradient_precision", [](T& job) { job.training.gradient_precision = Precision::Fp8; }},
      {"training.expert_load",
       [](T& job) {
         job.training.expert_load = {1, 2};
       }},
      {"model.kv_heads", [](T& job) { job.model.kv_heads = 5; }},
      {"model.head_dim", [](T& job) { job.model.heads = 52; }},
      {"model.top_k", [](T& job) { job.model.experts = 8; }},
      {"model.top_k", [](T& job) { job.model.top_k = 2; }},
  };
  for (const auto& [key, change] : cases) {
    TrainingCase job(8);
    change(job);
    CHECK_THAT(refusal_of(job), contains(key));
  }
}

TEST_CASE("settings without effect are pointed out, and defaults are not", "[plan]") {
  TrainingCase job(8);
  job.resolve();
  CHECK(job.warnings.empty());
  job.plan.prefetch = 2;
  job.training.expert_imbalance = 0.1;
  job.resolve();
  CHECK_THAT(join(job.warnings), contains("plan.prefetch") && contains("training.expert_imbalance"));
}

TEST_CASE("uneven stages place every layer once, and show the split", "[plan]") {
  const auto [layers, pp, virtual_stages] =
      GENERATE(table<int, int, int>({{30, 4, 1}, {40, 16, 1}, {80, 16, 2}, {7, 4, 1}}));
  TrainingCase job(pp);
  job.model.layers = layers;
  job.plan.pp = pp;
  job.plan.virtual_stages = virtual_stages;
  int placed = 0;
  std::vector<std::string> split;
  for (const StageMemory& stage : job.memory()) {
    placed += stage.layers;
    split.push_back(std::to_string(stage.layers));
    CHECK(std::abs(stage.layers * pp - layers) < pp);
  }
  CHECK(placed == layers);
  CHECK_THAT(join(job.warnings), contains(join(split)));
}

TEST_CASE("126 layers, the embedding and the head fill 128 chunks", "[plan]") {
  std::vector<int> expected(128, 1);
  expected.front() = expected.back() = 0;
  CHECK(layers_of_each_chunk(load_model("llama3.1-405b"), {.pp = 16, .virtual_stages = 8}) == expected);
}

TEST_CASE("listed layers go to the stages in turn", "[plan]") {
  TrainingCase job(2);
  job.plan.pp = job.plan.virtual_stages = 2;
  job.plan.layers_per_stage = {1, 0, 5, 2};
  const std::vector<StageMemory> stages = job.memory();
  CHECK(stages[0].layers == 6);
  CHECK(stages[1].layers == 2);
}

TEST_CASE("model states shrink as in the ZeRO paper's figure 1", "[memory]") {
  const auto [zero, bytes_each] =
      GENERATE(table<int, double>({{0, 16}, {1, 4 + 12.0 / 64}, {2, 2 + 14.0 / 64}, {3, 16.0 / 64}}));
  TrainingCase job(64);
  job.plan.zero = zero;
  job.training.gradient_precision = Precision::Bf16;
  const StageMemory memory = job.memory().front();
  CHECK_THAT((memory.weights + memory.gradients + memory.optimizer).value,
             near(bytes_each * T::all_parameters));
}

TEST_CASE("FSDP trades memory for gathers", "[memory]") {
  TrainingCase job(8);
  job.plan.zero = 3;
  const double layer = 2 * (T::w + 2 * T::h);
  const StageMemory usual = job.memory().front();
  job.plan.prefetch = 3;
  CHECK_THAT((job.memory().front().total() - usual.total()).value, near(2 * layer));
  job.plan.reshard_after_forward = false;
  CHECK_THAT((job.memory().front().total() - usual.total()).value, near((T::layers - 2) * layer));
  job.plan.shard_group = 2;
  CHECK_THAT(job.memory().front().optimizer.value, near(4 * usual.optimizer.value));
}

TEST_CASE("a layer's activations match table 2 of Korthikanti et al.", "[memory]") {
  constexpr double t = 4;
  constexpr double sbh = T::s * T::h;
  constexpr double scores = 5 * T::heads * T::s / T::h;
  TrainingCase job(t);
  job.plan.tp = t;
  job.training.attention = AttentionKernel::Unfused;

  CHECK_THAT(activations_of_a_layer(job), near(sbh * (34 + scores) / t));
  job.plan.recompute = Recompute::Selective;
  CHECK_THAT(activations_of_a_layer(job), near(sbh * 34 / t));
  job.plan.sequence_parallel = false;
  CHECK_THAT(activations_of_a_layer(job), near(sbh * (10 + 24 / t)));
  job.plan.recompute = Recompute::None;
  CHECK_THAT(activations_of_a_layer(job), near(sbh * (10 + 24 / t + scores / t)));
  job.plan.recompute = Recompute::Full;
  CHECK_THAT(activations_of_a_layer(job), near(sbh * 2));
}

TEST_CASE("selective recomputation frees the heads that latent attention expands", "[memory]") {
  TrainingCase job;
  job.model.latent_attention = {.query_rank = 256, .kv_rank = 128, .rotary_dim = 16, .value_dim = 32};
  const double kept = activations_of_a_layer(job);
  job.plan.recompute = Recompute::Selective;
  // Queries and keys of 64 and values of 32, and one FP32 statistic, for each head and token.
  CHECK_THAT(kept - activations_of_a_layer(job), near(T::s * T::heads * (2 * (64 + 64 + 32) + 4)));
}

TEST_CASE("the schedule sets how many micro-batches a stage holds", "[memory]") {
  TrainingCase job(4);
  job.plan.pp = 4;
  job.training.global_batch = 1;
  const Bytes one = job.memory().front().activations;
  job.training.global_batch = 16;
  const auto held = [&](int stage) { return job.memory()[stage].activations / one; };

  CHECK_THAT(held(0), near(4));
  CHECK_THAT(held(2), near(2));
  job.plan.schedule = Schedule::ZeroBubble;
  CHECK_THAT(held(0), near(4));
  job.plan.schedule = Schedule::Gpipe;
  CHECK_THAT(held(0), near(16));
  // Korthikanti et al., section 4.2.3: interleaving adds (p - 1) / (pv).
  job.plan.schedule = Schedule::OneForwardOneBackward;
  job.plan.virtual_stages = 2;
  CHECK_THAT(held(0), near(4 * (1 + 3.0 / 8)));
}

TEST_CASE("raising ep divides the experts' weights, but not their activations", "[memory]") {
  TrainingCase job(8);
  job.model.experts = 8;
  job.model.top_k = 2;
  job.plan.ep = 2;
  const StageMemory two = job.memory().front();
  job.plan.ep = 8;
  const StageMemory eight = job.memory().front();
  CHECK_THAT((two.weights - eight.weights).value, near((4 - 1) * T::layers * 2 * 2 * T::h * T::f));
  CHECK(eight.activations == two.activations);
}

TEST_CASE("Llama 3 405B on 16,384 GPUs fits only with its memory savings", "[memory]") {
  TrainingCase job(16384);
  job.model = load_model("llama3.1-405b");
  job.plan = {.tp = 8, .pp = 16, .virtual_stages = 8};
  job.training.global_batch = 2048;
  job.training.seq_len = 8192;
  CHECK(job.memory()[1].total() > 80 * gibibyte);
  job.plan.zero = 2;
  job.plan.free_activations = true;
  for (const StageMemory& stage : job.memory()) {
    CHECK(stage.total() < 70 * gigabyte);
  }
}

}  // namespace
}  // namespace lockstep::test
