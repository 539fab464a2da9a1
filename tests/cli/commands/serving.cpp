// From a trace of requests to a number of GPUs.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/input/json.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

const std::string own_server = project_file("examples/own-traffic/server.json");

TEST_CASE("the cheapest layout meets the targets, and one replica fewer does not", "[serving]") {
  const ScratchFolder folder;
  const std::string out = folder.path() / "layouts";
  const Outcome searched = run_lockstep(
      {"search", own_server, "--set", "plan.tp=null", "--set", "plan.pp=1", "--out", out, "--json"});
  REQUIRE(searched.status == 0);
  const Json leaders = Json::parse(searched.out).at("leaders");
  REQUIRE(leaders.size() > 1);
  CHECK(leaders[0]["score"]["usd_per_hour"] <= leaders[1]["score"]["usd_per_hour"]);

  const auto is_met_by = [&](int gpus) {
    const Outcome ran = run_lockstep({"run", out + "/winner.json", "--json", "--set", "plan.dp=null", "--set",
                                      fmt::format("cluster.gpus={}", gpus)});
    return Json::parse(ran.out).at("serving").at("targets").at("met").get<bool>();
  };
  const int gpus = leaders[0]["values"]["cluster.gpus"];
  CHECK(is_met_by(gpus));
  CHECK(!is_met_by(gpus - leaders[0]["values"]["plan.tp"].get<int>()));
}

TEST_CASE("a server writes a row for each request, and a timeline of its passes", "[serving]") {
  const ScratchFolder folder;
  const std::string out = folder.path() / "out";
  const std::string timeline = folder.path() / "passes.json";
  REQUIRE(run_lockstep({"run", own_server, "--set", "inference.load.requests=40", "--set", "cluster.gpus=4",
                        "--out", out, "--timeline", timeline})
              .status == 0);
  CHECK(std::ranges::count(read_bytes(out + "/requests.csv"), '\n') == 1 + 40);

  double prompt_tokens = 0;
  for (const Json document = Json::parse(read_bytes(timeline));
       const Json& event : document.at("traceEvents")) {
    prompt_tokens += event["ph"] == "X" ? event["args"]["prompt tokens"].get<double>() : 0;
  }
  const Json result = Json::parse(read_bytes(out + "/result.json"));
  CHECK_THAT(prompt_tokens, near(40 * result["serving"]["input_tokens"].get<double>(), 1e-4));
}

}  // namespace
}  // namespace lockstep::test
