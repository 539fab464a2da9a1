// Inference from scenarios: closed forms, and the sampled decode against replaying every token.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "analysis/inference/batch_times.hpp"
#include "analysis/run.hpp"
#include "common/text.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using test::contains;
using test::near;
using Settings = std::vector<std::string>;

Scenario scenario_with(const Settings& settings) {
  ScenarioSource source(parse_json(R"({
    "model": "llama3.1-70b",
    "cluster": {"gpu": "h100-sxm", "gpus": 1, "price_per_gpu_hour": 3.6},
    "inference": {"input_tokens": 4096, "output_tokens": 512}
  })",
                                   "test"),
                        "test", ".");
  for (const std::string& setting : settings) {
    source.set(setting);
  }
  return resolve(source);
}

InferenceResult serve(const Settings& settings) {
  return *run(scenario_with(settings)).inference;
}

/// Of Llama 3.1 70B.
constexpr double table = 128'256.0 * 8192;
constexpr double layer_matrices = 70'553'706'496 - 2 * table - 161 * 8192;

TEST_CASE("answers of one token keep the prefill's kernels and traffic", "[inference]") {
  const InferenceResult result = serve({"cluster.gpus=4", "plan.tp=4", "inference.output_tokens=1"});
  CHECK(result.total.kernel_time_of_rank.size() == 4);
  CHECK(
      std::ranges::any_of(result.total.links, [](const sim::LinkUse& link) { return link.bytes > Bytes{}; }));
}

TEST_CASE("ideal inference takes its FLOPs over the peak", "[inference]") {
  const InferenceResult result = serve({"software=ideal", "inference.batch=3"});
  const auto pass = [](double queries, double keys) {
    return 3 * (2 * queries * layer_matrices + 80 * 4 * queries * keys * 8192 + 2 * table) / 989e12;
  };
  CHECK_THAT(result.ttft.value, near(pass(4096, 4096), 1e-5));
  CHECK_THAT(result.time_per_token.value, near(pass(1, 4096 + 256), 1e-4));
  CHECK_THAT(result.total.time.value, near((result.ttft + 511 * result.time_per_token).value));
  CHECK_THAT(result.output_tokens_per_s, near(3 * 512 / result.total.time.value));
  CHECK_THAT(*result.usd_per_million_output_tokens, near(1000 / result.output_tokens_per_s));
}

TEST_CASE("one sequence decodes no faster than its weights can be read", "[inference]") {
  const Precision precision = GENERATE(Precision::Bf16, Precision::Fp8, Precision::Int4);
  const double floor = (layer_matrices * element_size(precision).value + 2 * table) / 3350e9;
  const double time = serve({"inference.precision=" + name_of(precision)}).time_per_token.value;
  CHECK((time > floor && time < 2 * floor));
}

TEST_CASE("FP8 decodes faster than BF16 even where kernels are small", "[inference]") {
  const auto time = [](const std::string& precision) {
    return serve({"model=llama3.1-8b", "cluster.gpus=8", "plan.tp=8", "inference.precision=" + precision})
        .time_per_token;
  };
  CHECK(time("fp8") < time("bf16"));
}

TEST_CASE("16-bit weights of 70B fit on no single GPU, and the fewest that do are named", "[inference]") {
  const auto [gpu, fewest] =
      GENERATE(std::pair<const char*, int>{"a100-40gb", 4}, std::pair<const char*, int>{"h100-sxm", 2});
  const RunResult result = run(scenario_with({std::string("cluster.gpu=") + gpu}));
  CHECK(!result.inference->memory.fits);
  CHECK(result.inference->smallest_replica->gpus() == fewest);
  CHECK_THAT(join(result.warnings), contains("inference.offload"));
  CHECK(serve({"inference.precision=int4"}).memory.fits);
}

TEST_CASE("offloaded weights cross PCIe for every token", "[inference]") {
  const InferenceResult resident = serve({"software=ideal"});
  const InferenceResult result = serve({"software=ideal", "inference.offload=true"});
  CHECK(result.memory.fits);
  CHECK(result.offloaded > resident.memory.peak - resident.memory.capacity);
  CHECK_THAT((result.time_per_token - resident.time_per_token).value,
             near(result.offloaded.value / 63e9, 1e-6));
}

TEST_CASE("the largest batch fits, and one more does not", "[inference]") {
  Settings settings = {"cluster.gpus=4", "plan.tp=4", "inference.batch=max"};
  const InferenceResult largest = serve(settings);
  CHECK(largest.memory.fits);
  settings.push_back("inference.batch=" + std::to_string(largest.batch + 1));
  CHECK(!serve(settings).memory.fits);
}

TEST_CASE("replicas multiply the throughput, and leave latency and cost alone", "[inference]") {
  const InferenceResult one = serve({"software=ideal", "cluster.gpus=2", "plan.tp=2"});
  const InferenceResult four = serve({"software=ideal", "cluster.gpus=8", "plan.tp=2"});
  CHECK_THAT(four.output_tokens_per_s, near(4 * one.output_tokens_per_s, 1e-6));
  CHECK_THAT(*four.usd_per_million_output_tokens, near(*one.usd_per_million_output_tokens, 1e-6));
}

TEST_CASE("a pipeline does not speed one sequence, but keeps one in each stage", "[inference]") {
  const double alone = serve({"software=ideal"}).time_per_token.value;
  Settings settings = {"software=ideal", "cluster.gpus=4", "plan.pp=4"};
  CHECK_THAT(serve(settings).time_per_token.value, near(alone, 0.01));
  // The last stage also runs the head, and sets the pace.
  settings.emplace_back("inference.batch=4");
  const double head = 2 * table / 989e12;
  CHECK_THAT(serve(settings).time_per_token.value, near(alone + 3 * head, 0.01));
}

TEST_CASE("expert parallelism divides the weights and sends tokens to their experts", "[inference]") {
  const InferenceResult whole = serve({"model=mixtral-8x7b", "cluster.gpus=8"});
  const InferenceResult spread = serve({"model=mixtral-8x7b", "cluster.gpus=8", "plan.ep=8"});
  const double experts = 32.0 * 8 * 3 * 4096 * 14336 * 2;
  CHECK_THAT((whole.memory.stages[0].weights - spread.memory.stages[0].weights).value, near(experts * 7 / 8));
  CHECK(whole.total.breakdown[workloads::Purpose::Ep] == Seconds{});
  CHECK(spread.total.breakdown[workloads::Purpose::Ep] > Seconds{});
}

TEST_CASE("the network carries two all-reduces for each layer and token", "[inference]") {
  const InferenceResult result = serve({"software=ideal", "cluster.gpus=2", "plan.tp=2"});
  // Each of two GPUs sends the whole buffer, up to the switch and down again. The embedding adds an
  // all-reduce, and gathering the logits half as much for their size.
  const double reduced = (2 * 80 + 1) * (4096 + 511) * 8192.0 * 2;
  const double gathered = 512 * 128'256.0 * 2;
  CHECK_THAT(result.total.diagnosis.tiers.at(0).bytes.value, near(4 * (reduced + gathered / 2), 1e-3));
}

TEST_CASE("a slow GPU is named as what holds the batch back", "[inference]") {
  const InferenceResult result =
      serve({"cluster.gpus=4", "plan.tp=4", R"(degraded.slow_gpus=[{"rank": 2, "slowdown": 2}])"});
  CHECK(result.total.diagnosis.held_back_by == Culprit::Rank);
  CHECK(result.total.diagnosis.rank == 2);
}

TEST_CASE("an answer of one token is all prefill", "[inference]") {
  const InferenceResult result = serve({"inference.output_tokens=1"});
  CHECK(result.total.time == result.ttft);
  CHECK(result.time_per_token > Seconds{});
}

TEST_CASE("integer weights need no integer arithmetic, but FP8 needs FP8", "[inference]") {
  CHECK_NOTHROW(serve({"cluster.gpu=v100-32gb", "inference.precision=int4"}));
  CHECK_THAT(test::refusal([] {
               serve({"cluster.gpu=a100-80gb", "inference.precision=fp8"});
             }),
             contains("inference.precision"));
}

/// One batch of a small model, whose every token can be replayed.
struct SmallBatch {
  explicit SmallBatch(Settings settings)
      : scenario([&] {
          settings.insert(settings.begin(),
                          {"model=llama3.1-8b", "model.layers=4", "inference.input_tokens=16",
                           "inference.output_tokens=600", "inference.batch=24"});
          return scenario_with(settings);
        }()),
        serving(*scenario.model, scenario.plan, *scenario.inference),
        requests(workloads::RequestMix(*scenario.inference, 1)
                     .batches(std::get<int>(scenario.inference->batch))[0]),
        machine(machine_of(scenario)) {}

  Scenario scenario;
  workloads::Serving serving;
  workloads::Requests requests;
  sim::Machine machine;
  sim::ReplayOptions options;
};

TEST_CASE("sampled decode steps sum to within 0.5% of all of them", "[inference]") {
  const std::string varied = R"(inference.output_tokens={"median": 150, "sigma": 1, "max": 600})";
  SmallBatch batch(
      GENERATE_COPY(Settings{}, Settings{"model.window=100", "inference.batch=512"}, Settings{varied},
                    Settings{varied, "inference.batch=3", "inference.input_tokens=30000"},
                    Settings{varied, "model=mixtral-8x7b", "model.layers=2", "cluster.gpus=2", "plan.tp=2"}));
  const BatchTimer timer(batch.serving, batch.machine, batch.options);
  Seconds decode;
  Seconds of_sequences;
  for (int step = 1;; ++step) {
    const auto unfinished = std::count_if(batch.requests.begin(), batch.requests.end(),
                                          [&](const auto& request) { return request.output_tokens > step; });
    if (unfinished == 0) {
      break;
    }
    const Seconds time = timer.decode_step(batch.requests, step).time;
    decode += time;
    of_sequences += time * static_cast<double>(unfinished);
  }
  const BatchTimes sampled = timer.times_of(batch.requests);
  CHECK_THAT(sampled.decode.time.value, near(decode.value, 0.005));
  CHECK_THAT(sampled.sequences_decoding.value, near(of_sequences.value, 0.005));
}

TEST_CASE("and to within 1% of one trace that holds every token, in a pipeline too", "[inference]") {
  const std::string stages = GENERATE(as<std::string>(), "1", "2", "4");
  SmallBatch batch({"cluster.gpus=4", "plan.pp=" + stages, "software.step_overhead=0s"});
  std::vector<workloads::Round> rounds;
  for (int step = 1; step < 600; ++step) {
    rounds.push_back(workloads::decode_passes(batch.requests, step, batch.scenario.plan.pp, 0));
  }
  const Seconds literal = sim::replay(workloads::serving_trace(batch.serving, rounds), batch.machine).time;
  const BatchTimes sampled = BatchTimer(batch.serving, batch.machine, batch.options).times_of(batch.requests);
  CHECK_THAT(sampled.decode.time.value, near(literal.value, 0.01));
}

}  // namespace
}  // namespace lockstep::analysis
