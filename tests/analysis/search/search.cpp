#include "analysis/search/search.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "analysis/search/plan_space.hpp"
#include "analysis/search/step_bound.hpp"
#include "analysis/step/step.hpp"
#include "common/random.hpp"
#include "support/test.hpp"
#include "workloads/layers/model_counts.hpp"

namespace lockstep::analysis {
namespace {

Sweep small_job(const std::vector<std::string>& settings, const std::vector<std::string>& axes = {}) {
  const Json scenario = Json::parse(R"({
    "model": {"layers": 8, "hidden": 4096, "heads": 8, "vocab": 4096},
    "cluster": {"gpu": {"preset": "h100-sxm", "memory": "14GB"}, "gpus": 8, "gpus_per_node": 4},
    "training": {"global_batch": 8, "seq_len": 4096}})");
  Sweep sweep{ScenarioSource(scenario, "test", "/")};
  amend(sweep, settings, axes);
  return sweep;
}

std::vector<Candidate> search(const Sweep& sweep, const SearchOptions& options) {
  std::vector<Candidate> candidates = screen_plans(sweep, options.objective);
  rank_plans(sweep, candidates, options, [](double) {});
  return candidates;
}

Seconds bound_of(const Scenario& scenario, Detail detail) {
  sim::Machine machine = machine_of(scenario);
  return step_time_bound(scenario, machine, detail);
}

long count_of(const std::vector<Candidate>& candidates, Verdict verdict) {
  return std::ranges::count(candidates, verdict, &Candidate::verdict);
}

TEST_CASE("Pruning finds the leaders that trying everything finds", "[search]") {
  const Sweep sweep = small_job({"plan.cp=1", "plan.zero=1"});
  const auto everything = search(sweep, {.top = 3, .exhaustive = true});
  const auto pruned = search(sweep, {.top = 3});
  for (size_t rank = 0; rank < 3; ++rank) {
    REQUIRE(pruned[rank].verdict == Verdict::Ranked);
    CHECK((pruned[rank].result == everything[rank].result));
  }
  CHECK(count_of(everything, Verdict::Outrun) == 0);
  CHECK(count_of(pruned, Verdict::Outrun) > count_of(pruned, Verdict::Ranked));
  CHECK(count_of(pruned, Verdict::TooLarge) > 0);
}

TEST_CASE("More GPUs win on time, and fewer on cost", "[search]") {
  const Sweep sweep = small_job(
      {"cluster.price_per_gpu_hour=2", "cluster.gpu.memory=80GB", "plan.zero=1", "plan.recompute=none"},
      {"cluster.gpus=2,8"});
  CHECK(search(sweep, {Objective::Time}).front().point == 1);
  const Candidate cheapest = search(sweep, {Objective::Cost}).front();
  CHECK(cheapest.point == 0);
  CHECK_THAT(*cheapest.score->usd, test::near(cheapest.score->hours * 2 * 2));

  const Sweep unpriced = small_job({"cluster.gpu=mi50", "training.precision=fp16"});
  CHECK_THAT(test::refusal([&] { screen_plans(unpriced, Objective::Cost); }),
             test::contains("price_per_gpu_hour"));
}

TEST_CASE("Each point's best plan is the one that a search of that point alone finds", "[search]") {
  const std::vector<std::string> fixed = {"cluster.gpu.memory=80GB", "plan.zero=1", "plan.recompute=none"};
  const auto together = search(small_job(fixed, {"cluster.gpus=8,2"}), {});
  const auto alone = search(small_job(fixed, {"cluster.gpus=2"}), {});
  CHECK((std::ranges::find(together, 1, &Candidate::point)->result == alone.front().result));
}

TEST_CASE("Fixed keys that allow no plan are a mistake in the input", "[search]") {
  CHECK_THAT(test::refusal([] { screen_plans(small_job({"plan.tp=3"}), Objective::Time); }),
             test::contains("no plan is legal"));
}

TEST_CASE("Keys that the user sets stay fixed, and the rest take every value", "[search]") {
  const Sweep sweep = small_job({"plan.pp=2", "plan.cp=1", "plan.micro_batch=1", "plan.recompute=full"});
  std::set<std::tuple<int, int, int>> found;
  for (const Candidate& candidate : screen_plans(sweep, Objective::Time)) {
    CHECK((candidate.plan.pp == 2 && candidate.plan.recompute == workloads::Recompute::Full));
    found.emplace(candidate.plan.tp, candidate.plan.virtual_stages, candidate.plan.zero);
  }
  // tp 1, 2, 4; virtual stages 1, 2, 4, 5; ZeRO 0 to 3.
  CHECK(found.size() == 3 * 4 * 4);
}

TEST_CASE("With ideal software the bound of a pipeline is its closed form", "[search]") {
  const Sweep sweep = small_job({"software=ideal", "plan.pp=8", "model.vocab=1"});
  const Scenario scenario = resolve(sweep.source_at(0));
  const double micro_batch_s = training_flops_per_token(*scenario.model, 4096) * 4096 / 8 /
                               platforms::dense_peak_flops(scenario.cluster.gpu);
  for (const Detail detail : {Detail::Rough, Detail::Full}) {
    CHECK_THAT(bound_of(scenario, detail).value, test::near((8 + 8 - 1) * micro_batch_s, 0.011));
  }
  CHECK_THAT(kernel_time_bound(scenario).value, test::near(8 * micro_batch_s, 0.011));
}

TEST_CASE("No plan's step is shorter than its bound", "[search]") {
  const std::vector<std::vector<std::string>> choices = {
      {"software=ideal", "software=megatron-core", "software=pytorch-fsdp"},
      {"cluster.gpu=h100-sxm", "cluster.gpu=a100-80gb", "cluster.gpu=h100-pcie", "cluster.gpu=mi300x"},
      {"plan.schedule=1f1b", "plan.schedule=gpipe", "plan.schedule=zero-bubble"},
      {"plan.tp_overlap=true", "plan.tp_overlap=false"},
      {"plan.sequence_parallel=true", "plan.sequence_parallel=false"},
      {"plan.order=tp-cp-pp-dp", "plan.order=dp-pp-cp-tp"},
      {"degraded.jitter=0", "degraded.jitter=0.1"},
      {"model.experts=0", R"(model={"layers":4,"hidden":2048,"heads":8,"vocab":64,"experts":4,"top_k":2})"},
      {"training.expert_imbalance=0", "training.expert_imbalance=0.5"},
      {"cluster.gpus=8", "cluster.gpus=16"},
      {"training.global_batch=16", "training.global_batch=48"},
      {"plan.zero=0", "plan.zero=1", "plan.zero=2", "plan.zero=3"},
      {"plan.recompute=none", "plan.recompute=selective", "plan.recompute=full"},
      {"plan.dp_overlap=true", "plan.dp_overlap=false"},
  };
  Random random(1, "bounds");
  for (int round = 0; round < 100; ++round) {
    std::vector<std::string> settings;
    for (const auto& choice : choices) {
      settings.push_back(choice[random.below(static_cast<int>(choice.size()))]);
    }
    const Sweep sweep = small_job(settings);
    std::vector<Candidate> candidates = screen_plans(sweep, Objective::Time);
    std::erase_if(candidates, [](const Candidate& plan) { return plan.verdict == Verdict::Illegal; });
    ScenarioSource source = sweep.source_at(0);
    for (const Setting& setting : searched_settings(candidates[random.below(std::ssize(candidates))].plan)) {
      source.set(setting.key, Json::parse(setting.value));
    }
    INFO(source.document().dump());
    const Scenario scenario = resolve(source);
    const Seconds step = training_step_time(scenario);
    CHECK(bound_of(scenario, Detail::Rough).value <= step.value);
    CHECK(bound_of(scenario, Detail::Full).value <= step.value);
    CHECK(kernel_time_bound(scenario).value <= step.value);
  }
}

}  // namespace
}  // namespace lockstep::analysis
