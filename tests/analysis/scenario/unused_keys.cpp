// Which keys draw a warning that they have no effect, and which must not.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/scenarios.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

std::vector<std::string> unused_keys(const analysis::Scenario& scenario) {
  std::vector<std::string> keys;
  for (const std::string& warning : scenario.warnings) {
    if (const size_t end = warning.find(" has no effect: "); end != std::string::npos) {
      keys.push_back(warning.substr(0, end));
    }
  }
  std::ranges::sort(keys);
  return keys;
}

std::string unused_on_eight_nodes(Settings settings) {
  settings.insert(settings.begin(), {"cluster.gpus=64", "training.global_batch=64"});
  return join(unused_keys(small_scenario(settings)));
}

TEST_CASE("storage that no checkpoint uses draws a warning", "[scenario][unused-keys]") {
  const auto unused_in_run = [](Settings settings) {
    settings.insert(settings.begin(), {"training.tokens=1e11", "failures.mtbf=12h"});
    return unused_on_eight_nodes(settings);
  };
  const std::string shared = "cluster.storage.shares_fabric=true";
  CHECK(unused_in_run({shared}) == "cluster.storage.shares_fabric");
  CHECK(unused_in_run({shared, "checkpoint.mode=async"}).empty());
  CHECK(unused_in_run({shared, "cluster.nic_bandwidth=1GB/s"}).empty());

  const std::string slow = "cluster.storage.bandwidth=1GB/s";
  CHECK(unused_in_run({slow, "checkpoint.write_time=60s"}).empty());
  CHECK(unused_in_run({slow, "checkpoint.write_time=60s", "checkpoint.read_time=60s"}) ==
        "cluster.storage.bandwidth");
  CHECK(unused_in_run({"cluster.storage.read_bandwidth=1GB/s", "checkpoint.read_time=60s"}) ==
        "cluster.storage.read_bandwidth");

  const std::string disk = "cluster.storage.local_disk_bandwidth=1GB/s";
  CHECK(unused_in_run({disk}) == "cluster.storage.local_disk_bandwidth");
  CHECK(unused_in_run({disk, R"(checkpoint.fast={"interval": "1min", "medium": "local-disk"})"}).empty());
}

TEST_CASE("each unused key has its own warning", "[scenario][unused-keys]") {
  CHECK(unused_on_eight_nodes({"cluster.fabric.switch_latency=1ms", "cluster.fabric.technology=roce"}) ==
        "cluster.fabric.switch_latency, cluster.fabric.technology");
  CHECK(unused_on_eight_nodes(
            {"trials=5", "cluster.storage.bandwidth=1GB/s", "cluster.fabric.spine_ports=128"}) ==
        "cluster.fabric.spine_ports, cluster.storage.bandwidth, trials");
}

TEST_CASE("defaults, presets and derived values draw no warning", "[scenario][unused-keys]") {
  CHECK(small_scenario({"trials=200", "cluster.nic_bandwidth=400Gb/s"}).warnings.empty());
  const Settings one_node = {"cluster=meta-24k", "cluster.gpus=8", "software=megatron-core"};
  CHECK(small_scenario(one_node).warnings.empty());

  // Over a preset, even the default is a choice.
  Settings changed = one_node;
  changed.emplace_back("cluster.fabric.technology=infiniband");
  CHECK(join(unused_keys(small_scenario(changed))) == "cluster.fabric.technology");
}

TEST_CASE("a resolved scenario draws the same warnings again", "[scenario][unused-keys]") {
  for (int seed = 0; seed < 20; ++seed) {
    Settings settings = random_job(seed);
    settings.insert(settings.end(), {"trials=5", "cluster.gpu.tflops.int8=1"});
    const analysis::Scenario first = small_scenario(settings);
    CHECK(analysis::resolve({to_json(first), "saved", "."}).warnings == first.warnings);
  }
}

TEST_CASE("no example has an unused key", "[scenario][unused-keys]") {
  for (const auto& file : std::filesystem::directory_iterator(project_file("examples"))) {
    if (file.path().extension() == ".json") {
      CAPTURE(file.path());
      CHECK(join(unused_keys(analysis::resolve(analysis::ScenarioSource::from_file(file.path())))).empty());
    }
  }
}

}  // namespace
}  // namespace lockstep::test
