// Requests, and what serving them holds and computes.
#include "workloads/serving/serving.hpp"

#include <cmath>
#include <string>

#include "common/input/presets.hpp"
#include "support/test.hpp"

namespace lockstep::workloads {
namespace {

using test::contains;
using test::near;

struct Setup {
  explicit Setup(const std::string& name = "llama3.1-70b")
      : model(read_preset<Model>(resources(), "model", name)) {
    Problems problems;
    resolve(model, problems);
    problems.throw_if_any();
    plan.dp = 1;
    inference.input_tokens = 4096;
    inference.output_tokens = 512;
  }

  Serving serving() const { return {model, plan, inference}; }
  std::vector<Requests> batches(int size) const { return RequestMix(inference, 1).batches(size); }
  std::vector<StageMemory> memory(int size) const {
    return serving_memory(serving(), demand_of(batches(size), model, inference));
  }

  Model model;
  Plan plan;
  Inference inference = defaults<Inference>();
};

double mean_input(const std::vector<Requests>& batches) {
  double sum = 0;
  for (const Requests& requests : batches) {
    for (const Request& request : requests) {
      sum += request.input_tokens;
    }
  }
  return sum / static_cast<double>(batches.size() * batches[0].size());
}

/// Over all ranks.
double product_flops(const Trace& trace) {
  check(trace);
  double flops = 0;
  for (const int program : trace.program_of_rank) {
    for_each_issued(trace, program, [&](const Operation& operation) {
      const auto* compute = std::get_if<Compute>(&operation.action);
      if (compute != nullptr && std::holds_alternative<Matmul>(compute->kernel)) {
        flops += model_flops(compute->kernel);
      }
    });
  }
  return flops;
}

/// Of Llama 3.1 70B: the published count, its two tables, and its norms.
constexpr double all_parameters = 70'553'706'496;
constexpr double table = 128'256.0 * 8192;
constexpr double layer_matrices = all_parameters - 2 * table - 161 * 8192;

TEST_CASE("weights take their precision's bytes, and the tables stay in 16 bits", "[serving]") {
  Setup setup;
  setup.inference.precision = GENERATE(Precision::Bf16, Precision::Fp8, Precision::Int8, Precision::Int4);
  const double saved = layer_matrices * (2 - element_size(setup.inference.precision).value);
  CHECK_THAT(setup.memory(1)[0].weights.value, near(2 * all_parameters - saved));
}

TEST_CASE("the cache holds keys and values for every token of every layer", "[serving]") {
  Setup setup;
  const double whole = 3 * 4608.0 * 80 * 2 * 8 * 128 * 2;
  CHECK_THAT(setup.memory(3)[0].kv_cache.value, near(whole));
  setup.inference.kv_precision = Precision::Fp8;
  setup.plan.pp = 2;
  setup.plan.tp = 4;
  CHECK_THAT(setup.memory(3)[1].kv_cache.value, near(whole / 16));
  // Beyond its 8 heads the cache is copied, not divided.
  setup.plan.tp = 16;
  CHECK_THAT(setup.memory(3)[1].kv_cache.value, near(whole / 32));
}

TEST_CASE("a sliding window bounds the cache, and latent attention caches only its latents", "[serving]") {
  Setup setup;
  setup.model.window = 1000;
  setup.model.full_attention_every = 4;
  CHECK_THAT(setup.memory(1)[0].kv_cache.value, near((20 * 4608.0 + 60 * 1000) * 4096));
  CHECK_THAT(Setup("deepseek-v3").memory(1)[0].kv_cache.value, near(4608.0 * 61 * (512 + 64) * 2));
}

TEST_CASE("offloading moves out just what does not fit", "[serving]") {
  const Setup setup;
  Serving serving = setup.serving();
  std::vector<StageMemory> stages = setup.memory(1);
  CHECK(offload(serving, stages, 200 * gigabyte) == Bytes{});
  const Bytes moved = offload(serving, stages, 80 * gigabyte);
  CHECK(stages[0].total() <= 80 * gigabyte);
  CHECK_THAT(stages[0].total().value, near(80e9));
  CHECK_THAT((moved + stages[0].weights).value, near(2 * all_parameters));

  const Trace trace = serving_trace(serving, {decode_passes(setup.batches(1)[0], 1, 1, 0)});
  Bytes fetched;
  for_each_issued(trace, trace.program_of_rank[0], [&](const Operation& operation) {
    if (operation.name == "fetch weights") {
      fetched += std::get<HostCopy>(std::get<Compute>(operation.action).kernel).bytes;
    }
  });
  CHECK_THAT(fetched.value, near(moved.value));
}

TEST_CASE("each token meets each weight once, and only the last meets the head", "[serving]") {
  Setup setup;
  setup.plan.tp = GENERATE(1, 4);
  setup.plan.pp = GENERATE(1, 3);
  const Requests requests = setup.batches(7)[0];
  const Round prefill = prefill_passes(requests, 16384, setup.plan.pp);
  CHECK_THAT(product_flops(serving_trace(setup.serving(), {prefill})),
             near(7 * 2 * (4096 * layer_matrices + table)));
  const Round decode = decode_passes(requests, 5, setup.plan.pp, 0);
  CHECK_THAT(product_flops(serving_trace(setup.serving(), {decode, decode})),
             near(2 * 7 * 2 * (layer_matrices + table)));
}

TEST_CASE("a few requests keep the mean of their distribution", "[serving]") {
  Setup setup;
  const int batch = GENERATE(1, 5, 1000);
  LengthDistribution lengths;
  SECTION("log-normal") {
    lengths.median = 600;
    lengths.sigma = 1.2;
    setup.inference.input_tokens = lengths;
    CHECK_THAT(mean_input(setup.batches(batch)), near(600 * std::exp(1.2 * 1.2 / 2), 0.02));
  }
  SECTION("a histogram, cut to a maximum") {
    lengths.values = {9000, 100};
    lengths.weights = {1, 9};
    lengths.max = 5000;
    setup.inference.input_tokens = lengths;
    CHECK_THAT(mean_input(setup.batches(batch)), near(590, 0.02));
  }
}

TEST_CASE("prompts are packed whole, and finished sequences leave the batch", "[serving]") {
  const Requests requests = {{100, 3}, {5000, 2}, {120, 1}, {600, 9}};
  CHECK(prefill_passes(requests, 1000, 1) == Round{{{2, 110, 110}, {1, 600, 600}}, {{1, 5000, 5000}}});
  CHECK(decode_passes(requests, 2, 1, 0) == Round{{{2, 1, 352}}});
  CHECK(decode_passes(requests, 2, 4, 0) == Round{{{1, 1, 102}}, {{1, 1, 602}}});
  CHECK(decode_passes(requests, 2, 1, 512) == Round{{{1, 1, 102}, {1, 1, 602}}});
  CHECK(decode_passes(requests, 9, 1, 0).empty());
}

TEST_CASE("what inference cannot use is refused or named", "[serving]") {
  Setup setup;
  setup.plan.cp = 2;
  setup.plan.zero = 3;
  setup.inference.input_tokens =
      LengthDistribution{.median = 100, .sigma = {}, .values = {}, .weights = {}, .max = {}};
  setup.inference.output_tokens = LengthDistribution{
      .median = {}, .sigma = {}, .values = {{1, 2}}, .weights = std::vector{1.0}, .max = {}};
  Problems problems;
  Warnings warnings;
  check(setup.inference, setup.model, setup.plan, problems, warnings);
  CHECK_THAT(test::refusal([&] { problems.throw_if_any(); }),
             contains("plan.cp") && contains("inference.input_tokens") && contains("output_tokens.weights"));
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], contains("plan.zero"));
}

}  // namespace
}  // namespace lockstep::workloads
