// lockstep topology, the cluster presets, and a fabric's faults as a user's script sees them.
#include <nlohmann/json.hpp>

#include "common/input/json.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

Outcome on_cluster(const std::string& cluster, std::vector<std::string> arguments) {
  const ScratchFolder folder;
  arguments.insert(arguments.begin() + 1, folder.write("s.json", R"({"cluster": )" + cluster + "}"));
  return run_lockstep(arguments);
}

Json topology_of(const std::string& cluster) {
  return parse_json(on_cluster(cluster, {"topology", "--json"}).out, "output");
}

TEST_CASE("Meta's cluster is counted whole, whatever the job uses", "[topology]") {
  const Json result = topology_of(R"({"preset": "meta-24k", "gpus": 16384})");
  CHECK(result["gpus"] == 24576);
  CHECK(result["nodes"] == 3072);
  CHECK(result["levels"][0]["switches"] == 8 * 192);
  CHECK_THAT(result["bisection_bytes_per_s"].get<double>(), near(12288 * 50e9 / 7));
}

TEST_CASE("the other presets are non-blocking at the rate of their NICs", "[topology]") {
  using Row = std::pair<std::string, double>;
  const Row row = GENERATE(Row{"dgx-h100-superpod", 50e9}, Row{"coreweave-hgx-h100", 50e9},
                           Row{"dgx-a100", 25e9}, Row{"gb200-nvl72", 50e9});
  const Json result = topology_of('"' + row.first + '"');
  CHECK_THAT(result["bisection_bytes_per_s"].get<double>(),
             near(result["gpus"].get<double>() / 2 * row.second));
  CHECK(result["warnings"].empty());
}

TEST_CASE("one GPU has a summary and every export", "[topology]") {
  const std::string cluster = R"({"gpu": "h100-sxm", "gpus": 1, "gpus_per_node": 1, "nics_per_node": 0})";
  CHECK(topology_of(cluster)["cost_usd"] == 0);
  for (const char* format : {"dot", "graphml", "simgrid-xml"}) {
    CHECK_THAT(on_cluster(cluster, {"topology", "--export", format}).out, contains("\"node0/gpu0\""));
  }
  CHECK(on_cluster(cluster, {"topology", "--export", "svg"}).status == 2);
}

TEST_CASE("a setting that the fabric leaves without effect is named", "[topology]") {
  const Outcome outcome = on_cluster(
      R"({"gpu": "h100-sxm", "gpus": 16, "fabric": {"dimensions": [2, 2], "flows_per_pair": 4, "oversubscription": 2}})",
      {"topology"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err,
             contains("dimensions") && contains("flows_per_pair") && contains("oversubscription"));
}

TEST_CASE("a dead link that cuts the fabric ends the run with the unreachable pair", "[topology]") {
  const Outcome outcome =
      on_cluster(R"({"gpu": "h100-sxm", "gpus": 4, "gpus_per_node": 1, "fabric": {"nodes_per_leaf": 2}})",
                 {"collective", "--op", "all_reduce", "--bytes", "1GB", "--set",
                  R"(degraded.dead_links=["leaf1 -> spine0"])"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, contains("/gpu0 cannot reach node"));
}

}  // namespace
}  // namespace lockstep::test
