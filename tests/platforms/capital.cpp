// The price of a machine, from its parts.
#include "platforms/capital.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "common/input/presets.hpp"
#include "platforms/cluster_network.hpp"
#include "support/test.hpp"

namespace lockstep::platforms {
namespace {

Capital capital_of_h100s(Json keys) {
  keys["gpu"] = expand_preset("h100-sxm", {Presets(resources(), "gpu")}, ".");
  auto cluster = read_keys<Cluster>(keys, "cluster");
  Problems problems;
  resolve(cluster, problems);
  problems.throw_if_any();
  return capital_of(cluster, build_network(cluster, {}));
}

TEST_CASE("Fabrics cost about what DeepSeek's table says for each endpoint", "[capital]") {
  // Zhao et al., ISCA 2025, Table 3: two and three tiers of 64-port switches.
  CHECK_THAT(capital_of_h100s({{"gpus", 2048}}).fabric() / 2048, test::near(4390, 0.03));
  CHECK_THAT(capital_of_h100s({{"gpus", 65536}}).fabric() / 65536, test::near(7500, 0.1));
}

TEST_CASE("Faster links and wider domains are never free", "[capital]") {
  double slower = 0;
  for (const char* rate : {"50Gb/s", "100Gb/s", "300Gb/s", "400Gb/s", "800Gb/s", "1600Gb/s"}) {
    const double cost = capital_of_h100s({{"gpus", 1152}, {"nic_bandwidth", rate}}).fabric();
    CHECK(std::exchange(slower, cost) < cost);
  }
  const auto with_domain = [](int gpus) {
    return capital_of_h100s({{"gpus", 1152}, {"domain_gpus", gpus}}).fabric();
  };
  CHECK((with_domain(8) < with_domain(72) && with_domain(72) < with_domain(144)));
}

TEST_CASE("Flat prices and the power follow from the counts of the parts", "[capital]") {
  // Two full tiers have a NIC, two cables and three ports for each GPU.
  const Capital capital = capital_of_h100s(
      {{"gpus", 2048}, {"fabric", {{"prices", {{"switch_port", 100}, {"cable", 10}, {"nic", 1}}}}}});
  CHECK_THAT(capital.fabric(), test::near(2048 * 321));
  CHECK_THAT(capital.power_mw, test::near(2048 * (700 + 300) * 1.2 / 1e6));
}

Capital capital_with_prices(const Json& changes) {
  Json prices = expand_preset(usual_prices, {Presets(resources(), "prices")}, ".");
  prices.update(changes);
  return capital_of_h100s({{"gpus", 2048}, {"prices", prices}});
}

TEST_CASE("A tier is copper in any spelling of its name", "[capital]") {
  const Json link = {{"rate", "400Gb/s"}, {"infiniband_port", 1}, {"ethernet_port", 1},
                     {"nic", 1},          {"copper", 10},         {"transceiver", 100}};
  const Capital capital = capital_with_prices(
      {{"links", Json::array({link})}, {"copper_tiers", Json::array({GENERATE("nic", "NIC", " nic ")})}});
  // Each GPU has a copper cable to its leaf, and an optical one from there to a spine.
  CHECK_THAT(capital.cables, test::near(2048 * (10 + 2 * 100)));
  CHECK(capital.warnings.empty());
}

TEST_CASE("A price under a name that no GPU has is pointed out", "[capital]") {
  const auto priced_as = [](const char* name) {
    return capital_with_prices(
        {{"gpus", Json::array({{{"name", name}, {"usd", 1000}}})}, {"host", 0}, {"scale_up_in_node", 0}});
  };
  CHECK(priced_as("H100_SXM").gpus == 2048 * 1000);
  CHECK(priced_as("h200").warnings.empty());
  CHECK_THAT(priced_as("H100").warnings.at(0), test::contains("H100") && test::contains("h100-sxm"));
}

}  // namespace
}  // namespace lockstep::platforms
