// A design takes all that its limits allow, and no more.
#include "analysis/design/buying.hpp"

#include <nlohmann/json.hpp>

#include "analysis/step/step.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

ScenarioSource h100_design(const std::string& setting) {
  ScenarioSource source({{"cluster", {{"gpu", "h100-sxm"}, {"gpus", 1}}}}, "the test", ".");
  source.set(setting);
  return source;
}

TEST_CASE("The budget pays for the machine, but not for one more domain", "[design]") {
  ScenarioSource source = h100_design(GENERATE("cluster.fabric.kind=rail-optimized", "cluster.domain_gpus=72",
                                               "cluster.nic_bandwidth=800Gb/s", "cluster.prices.gpu=1000"));
  const double budget = GENERATE(4e6, 8e7);
  Warnings warnings;
  const int bought = largest_machine(source, {budget}, warnings).gpus;
  const auto price_of = [&](int gpus) {
    source.set("cluster.gpus", gpus);
    return *machine_of(resolve(source, Needs::Cluster)).capital.total();
  };
  CHECK(price_of(bought) <= budget);
  CHECK(price_of(bought + *resolve(source, Needs::Cluster).cluster.domain_gpus) > budget);
}

TEST_CASE("A limit on power binds before a large budget does", "[design]") {
  Warnings warnings;
  // Each GPU draws (700 + 300) W × 1.2, so 1 MW feeds 833, or 104 whole nodes.
  CHECK(largest_machine(h100_design("seed=1"), {1e9, 1.0}, warnings).gpus == 104 * 8);
  CHECK_THAT(test::refusal([&] { largest_machine(h100_design("seed=1"), {1000.0}, warnings); }),
             test::contains("one domain"));
}

TEST_CASE("Budgets are read as people write them", "[design]") {
  CHECK(parse_dollars(GENERATE("600e6", "$600M", "0.6B", "600,000,000", "600 m")) == 6e8);
  const char* unclear = GENERATE("1,5B", "-1", "0", "M", "", "600 euros", "nan");
  CHECK_THAT(test::refusal([&] { parse_dollars(unclear); }), test::contains("600M"));
}

TEST_CASE("A workload's weight may be in quotes, as a scenario's numbers may", "[design]") {
  const auto weight_of = [](const Json& weight) {
    return read_workload({{"scenario", {{"model", "llama3.1-8b"}}}, {"weight", weight}}, ".").weight;
  };
  CHECK((weight_of(2.5) == 2.5 && weight_of("2.5") == 2.5));
  CHECK_THAT(test::refusal([&] { weight_of("most"); }), test::contains("weight"));
}

}  // namespace
}  // namespace lockstep::analysis
