// What must hold for any scenario, checked on seeded random ones.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "analysis/step/literal_replay.hpp"
#include "analysis/step/step_warnings.hpp"
#include "common/text.hpp"
#include "sim/replay/rails.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using analysis::Step;

Step step_of(const Settings& settings, const sim::ReplayOptions& options = {}) {
  return *analysis::run(small_scenario(settings), options).step;
}

Settings with(Settings settings, const Settings& more) {
  settings.insert(settings.end(), more.begin(), more.end());
  return settings;
}

TEST_CASE("folded and unfolded replays agree", "[random]") {
  const auto draw = GENERATE(&random_job, &random_job_on_like_rails);
  int folded_somewhere = 0;
  int folded_rails = 0;
  for (int seed = 0; seed < 150; ++seed) {
    const Settings settings = draw(seed);
    INFO(join(settings, " "));
    const bool approximate = seed % 5 == 0;
    const Step folded = step_of(settings, {.approximate = approximate});
    const Step whole = step_of(settings, {.fold = false, .approximate = approximate});
    folded_somewhere += folded.classes < whole.classes ? 1 : 0;
    folded_rails += sim::Rails(*folded.trace, *folded.machine).has_copies() ? 1 : 0;
    REQUIRE(whole.classes == whole.trace->ranks());
    REQUIRE_THAT(folded.time.value, near(whole.time.value, 1e-6));

    Seconds worst_part;
    const auto parts = analysis::parts_of(whole.breakdown);
    for (size_t part = 0; part < parts.size(); ++part) {
      const Seconds difference = analysis::parts_of(folded.breakdown)[part].second - parts[part].second;
      worst_part = std::max(worst_part, Seconds{std::abs(difference.value)});
    }
    REQUIRE(worst_part / whole.time <= 1e-6);
    double worst_link = 0;
    for (size_t link = 0; link < whole.links.size(); ++link) {
      const double bytes = whole.links[link].bytes.value;
      worst_link = std::max(worst_link, std::abs(folded.links[link].bytes.value - bytes) / (bytes + 1));
    }
    REQUIRE(worst_link <= 1e-6);
  }
  CHECK(folded_somewhere > 50);
  CHECK((draw == &random_job || folded_rails > 40));
}

TEST_CASE("rails that are left out have their transfers and their peaks", "[random]") {
  for (int seed = 0; seed < 30; ++seed) {
    const Settings settings = random_job_on_like_rails(seed);
    INFO(join(settings, " "));
    const Step folded = step_of(settings, {.recorded_transfers = 1 << 20});
    const Step whole = step_of(settings, {.fold = false, .recorded_transfers = 1 << 20});
    const auto transfers_by_rank = [](const Step& step) {
      std::map<int, int> counts;
      std::ranges::for_each(step.transfers, [&](const auto& transfer) { ++counts[transfer.ranks.back()]; });
      return counts;
    };
    REQUIRE(transfers_by_rank(folded) == transfers_by_rank(whole));
    double worst = 0;
    for (size_t link = 0; link < whole.links.size(); ++link) {
      const ByteRate difference = folded.links[link].peak - whole.links[link].peak;
      worst = std::max(worst, std::abs(difference / whole.machine->router->links()[link].capacity));
    }
    REQUIRE(worst <= 1e-6);
  }
}

// These jobs are far smaller than any that would be approximated, and much of their time is outside the
// layers. LOCKSTEP_APPROXIMATED says how many to run.
TEST_CASE("the approximation stays within 1% of the exact replay", "[random][approximation]") {
  const char* wanted = std::getenv("LOCKSTEP_APPROXIMATED");
  const int count = wanted != nullptr ? std::stoi(wanted) : 600;
  int ganged = 0;
  for (int seed = 0; seed < count; ++seed) {
    const Settings settings = random_job(seed);
    INFO(join(settings, " "));
    const Step exact = step_of(settings, {.approximate = false});
    const Step approximate = step_of(settings, {.approximate = true});
    ganged += approximate.classes < exact.classes ? 1 : 0;
    CHECK_THAT(approximate.time.value, near(exact.time.value, 0.01));
    Seconds total;
    for (const auto& part : analysis::parts_of(approximate.breakdown)) {
      total += part.second;
    }
    CHECK_THAT(total.value, near(approximate.time.value));
  }
  CHECK(ganged > count / 4);
}

TEST_CASE("a tensor-parallel group with jitter is replayed as one rank, at its slowest GPU's pace",
          "[approximation]") {
  const Settings job = {"cluster.gpus=64", "plan.tp=8", "plan.pp=4", "training.global_batch=16",
                        "degraded.jitter=0.05"};
  const Step exact = step_of(job, {.approximate = false});
  const Step approximate = step_of(job, {.approximate = true});
  CHECK(exact.classes == 64);
  CHECK(approximate.classes == 8);
  CHECK_THAT(approximate.time.value, near(exact.time.value, 0.002));
  const auto compute = [](const Step& step) { return step.breakdown[workloads::Purpose::Compute].value; };
  CHECK_THAT(compute(approximate), near(compute(exact)));
}

TEST_CASE("under uneven experts, each member of a gang keeps its own time", "[approximation]") {
  const Settings job = {"cluster.gpus=32",
                        "training.global_batch=128",
                        "model.experts=16",
                        "model.top_k=2",
                        "plan.ep=8",
                        "plan.expert_overlap=true",
                        "plan.dp_overlap=false",
                        "training.expert_imbalance=0.5",
                        "degraded.jitter=0.02"};
  const Step exact = step_of(job, {.approximate = false, .recorded_ranks = {5}});
  const Step approximate = step_of(job, {.approximate = true, .recorded_ranks = {5}});
  CHECK(exact.classes == 32);
  CHECK(approximate.classes == 4);
  CHECK_THAT(approximate.time.value, near(exact.time.value, 0.002));
  CHECK_THAT(approximate.breakdown.wait.value, near(exact.breakdown.wait.value, 0.02));
  REQUIRE(approximate.spans.size() == exact.spans.size());
  for (size_t span = 0; span < exact.spans.size(); ++span) {
    REQUIRE(std::abs((approximate.spans[span].ready - exact.spans[span].ready) / exact.time) < 0.002);
  }
}

TEST_CASE("a rough step comes with a warning", "[approximation]") {
  const analysis::Scenario scenario = small_scenario({"cluster.gpus=16", "training.global_batch=16"});
  Step step = *analysis::run(scenario).step;
  CHECK(analysis::step_warnings(scenario, step).empty());
  step.rough = true;
  CHECK(join(analysis::step_warnings(scenario, step), "").find("may be off") != std::string::npos);
}

TEST_CASE("a replay in which nothing could be simplified is called exact", "[approximation]") {
  const Settings job = {"cluster.gpus=16", "training.global_batch=16", "cluster.fabric.flow_control=pfc"};
  const Step step = step_of(job, {.approximate = true});
  CHECK_FALSE(step.approximate);
  CHECK(step.time == step_of(job, {.approximate = false}).time);
}

TEST_CASE("a step that waits for its sends on routes that differ is replayed exactly", "[approximation]") {
  const Settings job = {"model=llama3.1-8b",
                        R"(cluster={"gpu": "h100-sxm", "gpus": 2048, "nic_bandwidth": "170Gb/s",
                            "fabric": {"kind": "rail-optimized", "oversubscription": 4, "routing": "ecmp"}})",
                        R"(plan={"tp": 8, "pp": 4, "schedule": "dualpipe", "pp_overlap": false,
                            "dp_overlap": true, "order": "tp-cp-dp-pp"})",
                        R"(training={"global_batch": 2048, "seq_len": 8192})",
                        "degraded.jitter=0.02",
                        "seed=1290"};
  CHECK_FALSE(step_of(job).approximate);
}

void check_approximation_of(const analysis::Scenario& scenario) {
  const Step step = *analysis::run(scenario).step;
  CHECK(step.approximate);
  CHECK_THAT(step.time.value, near(analysis::run(scenario, {.approximate = false}).step->time.value, 0.01));
}

TEST_CASE("racks that send to each other on many routes are within 1%", "[approximation]") {
  const auto [gigabits, domain] = GENERATE(std::pair(400, 72), std::pair(1600, 72), std::pair(1600, 36));
  CAPTURE(gigabits, domain);
  auto source = analysis::ScenarioSource::from_file(project_file("examples/deepseek-v3-2k.json"));
  source.set("cluster.gpu=gb200");
  source.set("cluster.domain_gpus", domain);
  source.set("cluster.nic_bandwidth", std::to_string(gigabits) + "Gb/s");
  source.set(R"(cluster.fabric={"kind": "fat-tree", "routing": "ecmp", "oversubscription": 2})");
  check_approximation_of(resolve(source));
}

TEST_CASE("a finely interleaved pipeline whose sends meet the gradients is within 1%", "[approximation]") {
  check_approximation_of(small_scenario(
      {"model=llama3.1-405b", "software=null",
       R"(cluster={"gpu": "h100-sxm", "gpus": 2048, "nics_per_node": 4})",
       R"(plan={"tp": 8, "pp": 8, "virtual_stages": 15, "order": "tp-cp-dp-pp", "tp_overlap": true,
           "recompute": "full", "zero": 2})",
       R"(training={"global_batch": 256, "seq_len": 12288, "precision": "fp8"})", "degraded.jitter=0.02"}));
}

TEST_CASE("a large step is replayed exactly if the routes of its gangs differ too much", "[approximation]") {
  const Settings job = {"model=llama3.1-70b",
                        R"(cluster={"gpu": "h100-sxm", "gpus": 4096, "nic_bandwidth": "200Gb/s",
                            "fabric": {"kind": "rail-optimized", "oversubscription": 8, "routing": "ecmp"}})",
                        "cluster.gpu.memory=1TB",
                        R"(plan={"tp": 8, "pp": 4, "zero": 1})",
                        R"(training={"global_batch": 2048, "seq_len": 4096})",
                        "degraded.jitter=0.01"};
  const Step step = step_of(job);
  CHECK_FALSE(step.approximate);
  CHECK(step.classes == 4096);
}

TEST_CASE("the replay stays near a literal one with a flow for every edge and step", "[random]") {
  constexpr int seeds = 30;
  double total_error = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    const Settings settings =
        with(random_plan(seed), {"cluster.gpus_per_node=4", "cluster.fabric.switch_ports=16",
                                 "cluster.installed_gpus=64", "cluster.fabric.oversubscription=2"});
    INFO(join(settings, " "));
    const Step step = step_of(settings, {.algorithm = sim::Algorithm::Ring});
    const Seconds literal = literal_step_time(*step.trace, *step.machine);
    CHECK_THAT(step.time.value, near(literal.value, 0.02));
    total_error += std::abs(step.time / literal - 1);
  }
  CHECK(total_error / seeds < 0.002);
}

TEST_CASE("any valid scenario gives finite numbers that add up", "[random]") {
  for (int seed = 1000; seed < 1060; ++seed) {
    const Settings settings = random_job(seed);
    INFO(join(settings, " "));
    const analysis::RunResult result = analysis::run(small_scenario(settings));
    const Step& step = *result.step;
    CHECK_NOTHROW(json_text(to_json(result)));
    Seconds total;
    for (const auto& part : analysis::parts_of(step.breakdown)) {
      CHECK(part.second.value >= 0);
      total += part.second;
    }
    CHECK_THAT(total.value, near(step.time.value));

    // What enters the fabric leaves it, and no link carries more than it can.
    double unbalanced = 0;
    double carried = 0;
    double fullest = 0;
    const topology::Router& router = *step.machine->router;
    for (int link = 0; link < std::ssize(step.links); ++link) {
      const double bytes = step.links[link].bytes.value;
      if (bytes > 0 && router.links()[link].role == topology::LinkRole::Nic) {
        unbalanced +=
            router.link_name(link).find("/nic") < router.link_name(link).find("->") ? bytes : -bytes;
        carried += bytes;
      }
      fullest = std::max(fullest, bytes / (router.links()[link].capacity * step.time).value);
    }
    // Switches that sum or multicast give out less or more than they take in.
    CHECK((std::abs(unbalanced) <= 1e-9 * carried ||
           std::ranges::count(step.algorithms, sim::Algorithm::Sharp) > 0));
    CHECK(fullest <= 1 + 1e-9);
  }
}

TEST_CASE("more bandwidth or a faster GPU does not materially lengthen a step", "[random]") {
  for (int seed = 2000; seed < 2040; ++seed) {
    const Settings settings = random_job(seed);
    INFO(join(settings, " "));
    const Seconds before = step_of(settings).time;
    for (const char* better : {"cluster.nic_bandwidth=800Gb/s", "cluster.scale_up_bandwidth=900GB/s",
                               "cluster.gpu.tflops.bf16=1500", "cluster.gpu.memory_bandwidth=6TB/s"}) {
      INFO(better);
      CHECK(step_of(with(settings, {better})).time / before <= 1.02);
    }
  }
}

TEST_CASE("adding a link, a spine or bandwidth to a fabric does not materially lengthen a step", "[random]") {
  const Settings tree = {
      "cluster.fabric.switch_ports=16",  "cluster.nics_per_node=2",           "cluster.fabric.spine_ports=26",
      "cluster.fabric.nodes_per_leaf=2", "cluster.fabric.oversubscription=1", "cluster.fabric.planes=1",
      "degraded.dead_links=null",        "degraded.dead_switches=null",       "degraded.slow_links=null"};
  for (int seed = 3000; seed < 3040; ++seed) {
    Settings whole = with(random_job(seed), tree);
    whole.emplace_back(seed % 2 == 0 ? "cluster.fabric.kind=rail-optimized" : "cluster.fabric.kind=fat-tree");
    // Under ECMP any change of cables is also another draw of the collisions.
    whole.emplace_back(seed % 3 == 0 ? "cluster.fabric.routing=spray" : "cluster.fabric.routing=adaptive");
    INFO(join(whole, " "));
    const Seconds with_everything = step_of(whole).time;
    for (const char* less :
         {R"(degraded.dead_links=["leaf0 -> spine0"])", R"(degraded.dead_switches=["spine1"])",
          R"(degraded.slow_links=[{"link": "leaf1 -> spine1", "slowdown": 3}])",
          "cluster.fabric.oversubscription=2"}) {
      INFO(less);
      CHECK(with_everything / step_of(with(whole, {less})).time <= 1.02);
    }
    const Settings rails =
        with(whole, {"cluster.scale_up=switch", "cluster.pxn=true", "degraded.slow_switches=null"});
    CHECK(step_of(with(rails, {"cluster.fabric.kind=rail-optimized"})).time /
              step_of(with(rails, {"cluster.fabric.kind=rail-only"})).time <=
          1.02);
  }
}

}  // namespace
}  // namespace lockstep::test
