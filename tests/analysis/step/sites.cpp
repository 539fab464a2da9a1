// One job across sites, and a fabric with a background load, against closed forms.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "common/text.hpp"
#include "support/test.hpp"
#include "workloads/layers/model_counts.hpp"

namespace lockstep::test {
namespace {

/// Sites of 16 GPUs, with 1 GB/s and 1,000 km between them. That takes 5 ms one way.
analysis::RunResult run_on_sites(int sites, const Settings& more) {
  Settings settings = {
      fmt::format("cluster.gpus={}", 16 * sites), fmt::format("training.global_batch={}", 16 * sites),
      fmt::format(R"(cluster.sites={{"count": {}, "bandwidth": "1GB/s", "distance": "1000km"}})", sites)};
  settings.insert(settings.end(), more.begin(), more.end());
  return analysis::run(small_scenario(settings));
}

double bytes_between_sites(const analysis::RunResult& result) {
  return std::ranges::find(result.step->diagnosis.tiers, "sites", &analysis::TierReport::name)->bytes.value;
}

TEST_CASE("a long link carries the least that a collective needs, and its latency is paid once a hop",
          "[sites]") {
  const auto [op, sites, share, hops] =
      GENERATE(table<std::string, int, double, int>({{"all_reduce", 2, 1, 1},
                                                     {"all_reduce", 4, 0.5, 2},
                                                     {"all_gather", 2, 0.5, 1},
                                                     {"reduce_scatter", 4, 0.25, 1},
                                                     {"broadcast", 3, 1, 1},
                                                     {"all_to_all", 2, 8, 1}}));
  const std::string collective = fmt::format(R"(collective={{"op": "{}", "bytes": "1GB"}})", op);
  const analysis::RunResult ideal = run_on_sites(sites, {collective});
  CHECK_THAT(ideal.step->time.value, near(share + hops * 0.005, 1e-6));
  CHECK_THAT(bytes_between_sites(ideal), near(1e9 * share * (sites - 1) * (op == "broadcast" ? 1 : sites)));
  const double real = run_on_sites(sites, {collective, "software=megatron-core"}).step->time.value;
  CHECK((real > ideal.step->time.value && real < 1.15 * ideal.step->time.value));
}

TEST_CASE("a GPU sends one window in a round trip, and a link may have its own length", "[sites]") {
  const Settings fast = {R"(collective={"bytes": "1GB"})", "cluster.sites.bandwidth=1TB/s"};
  const auto time_with = [&](const std::string& setting) {
    return run_on_sites(2, {fast[0], fast[1], setting}).step->time.value;
  };
  CHECK_THAT(time_with("cluster.sites.window=1MB"), near(1000.0 / 16 * 0.01 + 0.005, 1e-6));
  CHECK_THAT(
      time_with(R"(cluster.sites.links=[{"between": [1, 0], "latency": "105ms"}])") - time_with("seed=1"),
      near(0.1, 1e-6));
}

TEST_CASE("the outermost axis crosses the sites", "[sites]") {
  const analysis::RunResult replicas =
      run_on_sites(2, {"plan.pp=2", "plan.zero=0", "plan.order=tp-cp-pp-dp"});
  const analysis::RunResult stages = run_on_sites(2, {"plan.pp=2", "plan.zero=0", "plan.order=tp-cp-dp-pp"});
  // Gradients in FP32, or each sequence's activations and their gradients in BF16.
  CHECK_THAT(bytes_between_sites(replicas), near(2 * 4 * parameters(*replicas.scenario.model), 1e-3));
  CHECK_THAT(bytes_between_sites(stages), near(2 * 32 * 2048 * 2048 * 2.0, 1e-3));
  CHECK(replicas.step->breakdown.between_sites > 0.9 * replicas.step->breakdown[workloads::Purpose::Dp]);
  CHECK(replicas.step->diagnosis.held_back_by == analysis::Culprit::Link);
  CHECK(replicas.step->diagnosis.link->tier == "sites");
}

TEST_CASE("averaging every H steps adds 1/H of one exchange of the weights to each step", "[sites]") {
  const int every = GENERATE(4, 100);
  const auto [precision, size] = GENERATE(table<std::string, double>({{"fp32", 4}, {"int8", 1}}));
  const Settings settings = {fmt::format("plan.sync_every={}", every), "plan.sync_precision=" + precision,
                             "cluster.sites.distance=20000km"};
  const analysis::RunResult apart = run_on_sites(2, settings);
  const double one_site = run_on_sites(1, {}).step->time.value;
  const double exchange = size * parameters(*apart.scenario.model) / 1e9 + 0.1;
  CHECK_THAT(apart.step->time.value, near(one_site + exchange / every, 1e-3));
  CHECK_THAT(
      run_on_sites(2, {settings[0], settings[1], settings[2], "plan.sync_overlap=true"}).step->time.value,
      near(std::max(one_site, exchange / every), 0.01));
}

TEST_CASE("sites that cannot be built are refused with the fix", "[sites]") {
  const auto [setting, message] = GENERATE(table<std::string, std::string>(
      {{"cluster.sites.distance=far", "is not a distance"},
       {"cluster.sites.latency=1ms", "keep one"},
       {"cluster.sites.count=3", "use 48"},
       {R"(cluster.sites.links=[{"between": [0, 2]}])", "two different sites"},
       {R"(plan={"pp": 2, "order": "tp-cp-dp-pp", "sync_every": 2})", "dp is not last"},
       {R"(degraded.dead_links=["site0"])", "lower bandwidth under cluster.sites.links"},
       {R"(degraded.dead_switches=["site1"])", "is a site"},
       {R"(degraded.slow_links=[{"link": "site0 -> site1", "slowdown": 2}])", "is a site"}}));
  CHECK_THROWS_WITH(run_on_sites(2, {setting}), contains(message));
}

TEST_CASE("sites that train apart must each hold their own ranks", "[sites]") {
  const auto run_with = [](const std::string& placement) {
    return run_on_sites(2, {"plan.sync_every=10", placement});
  };
  CHECK_THROWS_WITH(run_with("cluster.placement=[0, 2, 1, 3]"),
                    contains("the placement puts rank 8 in site 1"));
  CHECK_THROWS_WITH(run_with("cluster.nodelist=node[0,3,2,1]"),
                    contains("the nodelist puts rank 8 in site 1"));
  CHECK_THROWS_WITH(
      run_on_sites(2, {"plan.sync_every=10", "cluster.installed_gpus=64", "cluster.placement=[0, 1, 2, 3]"}),
      contains("puts rank 16 in site 0"));
  // Only the averaging crosses: a tenth of the weights in BF16, each way.
  for (const char* placement : {"cluster.placement=[3, 2, 0, 1]", "cluster.placement=random"}) {
    const analysis::RunResult result = run_with(placement);
    CHECK_THAT(bytes_between_sites(result), near(2 * 2 * parameters(*result.scenario.model) / 10, 1e-3));
  }
}

TEST_CASE("a job that would fit one node has a node in each site", "[sites]") {
  const Settings small = {"cluster.gpus=8", "cluster.installed_gpus=16", "cluster.nic_bandwidth=100Gb/s"};
  const analysis::RunResult spread = run_on_sites(2, small);
  CHECK(spread.step->diagnosis.nodes == 2);
  CHECK(job_nodes(spread.scenario.cluster) == 2);
  CHECK(join(spread.warnings) == "");
  const analysis::RunResult together =
      run_on_sites(2, {small[0], small[1], small[2], "cluster.placement=[1]"});
  CHECK_THAT(join(together.warnings), contains("cluster.nic_bandwidth has no effect") &&
                                          contains("cluster.sites.bandwidth has no effect"));
}

TEST_CASE("each background load that the job does not meet draws a warning", "[sites]") {
  const auto idle_tiers = [](int gpus) {
    const analysis::RunResult result = analysis::run(small_scenario(
        {fmt::format("cluster.gpus={}", gpus), R"(collective={"op": "all_to_all", "bytes": "1GB"})",
         "cluster.fabric.kind=fat-tree",
         R"(cluster.fabric.background={"nic": 0.1, "leaf_spine": 0.1, "spine_core": 0.1, "sites": 0.1})"}));
    std::vector<std::string> tiers;
    for (const std::string& warning : result.warnings) {
      if (warning.starts_with("cluster.fabric.background.")) {
        tiers.push_back(split(split(warning, ' ').front(), '.').back());
      }
    }
    return join(tiers);
  };
  // A leaf has 32 NICs, and two tiers of switches have room for 2,048.
  CHECK(idle_tiers(8) == "nic, leaf_spine, spine_core, sites");
  CHECK(idle_tiers(16) == "leaf_spine, spine_core, sites");
  CHECK(idle_tiers(128) == "spine_core, sites");
  CHECK(idle_tiers(4096) == "sites");
}

TEST_CASE("a background load leaves the rest of its tier", "[sites]") {
  const auto time_with = [](const std::string& background) {
    return analysis::run(small_scenario({"cluster.gpus=128", "cluster.fabric.oversubscription=4",
                                         R"(collective={"op": "all_to_all", "bytes": "1GB"})",
                                         "cluster.fabric.background=" + background}))
        .step->time.value;
  };
  CHECK_THAT(time_with("0.75"), near(4 * time_with("0")));
  CHECK_THAT(time_with(R"({"leaf_spine": 0.5})"), near(2 * time_with("0")));
  CHECK_THAT(time_with(R"({"nic": 0.5})"), near(time_with("0")));
}

TEST_CASE("across sites, folded and unfolded replays agree and the parts add up", "[random]") {
  for (int seed = 0; seed < 80; ++seed) {
    const Settings settings = random_sites(seed);
    INFO(join(settings, " "));
    const analysis::RunResult folded = analysis::run(small_scenario(settings));
    const analysis::Step whole = *analysis::run(small_scenario(settings), {.fold = false}).step;
    CHECK_NOTHROW(json_text(to_json(folded)));
    CHECK_THAT(folded.step->time.value, near(whole.time.value, 1e-6));
    Seconds total;
    for (const auto& part : analysis::parts_of(whole.breakdown)) {
      total += part.second;
    }
    CHECK_THAT(total.value, near(whole.time.value));
    CHECK(whole.breakdown.between_sites <= whole.time);
    CHECK(bytes_between_sites(folded) > 0);
  }
}

}  // namespace
}  // namespace lockstep::test
