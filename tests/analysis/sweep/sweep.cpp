#include "analysis/sweep/sweep.hpp"

#include <nlohmann/json.hpp>

#include "analysis/sweep/results_table.hpp"
#include "analysis/sweep/sweep_file.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using test::contains;
using test::refusal;

std::string values_of(const std::string& list) {
  return to_json(parse_axis("key=" + list))["key"].dump();
}

Sweep sweep_of(const std::vector<std::string>& axes, const std::vector<std::string>& settings = {}) {
  Sweep sweep{ScenarioSource(Json::object(), "test", "/")};
  amend(sweep, settings, axes);
  return sweep;
}

TEST_CASE("Lists and ranges give their values", "[sweep]") {
  CHECK(values_of("1..4") == "[1,2,3,4]");
  CHECK(values_of("0..0.3:0.1") == "[0,0.1,0.2,0.3]");
  CHECK(values_of("1024..8191:x2, 24576") == "[1024,2048,4096,24576]");
  CHECK(values_of("1..1000:x10") == "[1,10,100,1000]");
  CHECK(values_of("100Gb/s..400Gb/s:x2") == R"(["100Gb/s","200Gb/s","400Gb/s"])");
  CHECK(values_of("auto,10min..30min:20min") == R"(["auto","10min","30min"])");
  CHECK(values_of("true,null,../7b.json") == R"([true,null,"../7b.json"])");
  CHECK(values_of(R"([0,1],{"a":1,"b":2},"x,y;\"z")") == R"([[0,1],{"a":1,"b":2},"x,y;\"z"])");
}

TEST_CASE("A list that cannot be meant is refused with the cause", "[sweep]") {
  const auto [list, cause] = GENERATE(table<std::string, std::string>({
      {"8..1", "ends below its start"},
      {"1..8:0", "never reaches its end"},
      {"1..8:x1", "never reaches its end"},
      {"0..8:x2", "never reaches its end"},
      {"1min..2h", "mixes units"},
      {"1min..9min:2", "such as :2min"},
      {"1..1e300", "100,000"},
      {"1..60000,1..60000", "100,000"},
      {"1,,2", "empty value"},
      {"[1,2", "bracket"},
      {"1,2;other=3", "equally many"},
      {"1,2;3", "KEY=V1,V2"},
  }));
  const std::string text = list;
  CHECK_THAT(refusal([&] { values_of(text); }), contains(cause));
}

TEST_CASE("Axes form a grid whose last changes fastest, and joined keys move together", "[sweep]") {
  const Sweep sweep = sweep_of({"a=1,2;b=10,20", "c=x,y,z"});
  REQUIRE(sweep.size() == 6);
  CHECK(sweep.source_at(1).document().dump() == R"({"a":1,"b":10,"c":"y"})");
  CHECK(sweep.source_at(3).document().dump() == R"({"a":2,"b":20,"c":"x"})");
}

TEST_CASE("No setting of a sweep is lost", "[sweep]") {
  const Sweep sweep = sweep_of({"cluster.gpus=8", "cluster=dgx"}, {"cluster.placement=random"});
  CHECK(sweep.source_at(0).document()["cluster"].size() == 3);
  CHECK_THAT(refusal([] { sweep_of({"plan.tp=1,2", "Plan.TP=4"}); }), contains("varied twice"));
  CHECK_THAT(refusal([] { sweep_of({"plan.tp=1,2"}, {"plan.tp=4"}); }), contains("both set and varied"));
}

TEST_CASE("Too many points are refused, even past the range of an integer", "[sweep]") {
  const auto huge = [] { sweep_of({"a=1..8192", "b=1..8192", "c=1..8192", "d=1..8192", "e=1..8192"}); };
  CHECK_THAT(refusal(huge), contains("100,000 points"));
}

TEST_CASE("A sweep file is read, amended and saved", "[sweep]") {
  const test::ScratchFolder folder;
  folder.write("base/scenario.json", R"({"seed": 1})");
  Sweep sweep = read_sweep(folder.write("sweep.json", R"({
    "Scenario": "base/scenario.json", "set": {"c": 1, "d": 2}, "VARY": [{"a": "1..3"}, "b=x,y"]})"));
  CHECK(sweep.size() == 6);
  CHECK(std::filesystem::equivalent(sweep.base.folder(), folder.path() / "base"));

  amend(sweep, {"d=5"}, {"c=7,8", "a=9"});
  const Sweep saved = read_sweep(folder.write("elsewhere/study.json", json_text(to_json(sweep))));
  CHECK(saved.source_at(3).document().dump() == R"({"seed":1,"d":5,"a":9,"b":"y","c":8})");
  CHECK(saved.base.folder() == sweep.base.folder());
}

TEST_CASE("All of a sweep file's problems are told together", "[sweep]") {
  const test::ScratchFolder folder;
  const std::string path = folder.write("sweep.json", R"({"vary": {}, "sett": {}, "format_version": 2})");
  const std::string message = refusal([&] { read_sweep(path); });
  for (const char* part :
       {"sweep.json", "did you mean \"set\"", "scenario: is missing", "vary:", "format_version"}) {
    CHECK_THAT(message, contains(part));
  }
}

TEST_CASE("The table has every point's scalars, and users' text stays text", "[sweep]") {
  ResultsTable table;
  table.add({{"batch", R"("=SUM(A1)+1")"}}, "impossible: a, b", Json::object(), "");
  table.add({{"batch", "-1"}}, "ok",
            Json::parse(R"({"scenario": {"x": 1}, "step": {"time_s": 0.5, "list": [1]}})"), "1.json");
  table.add({{"batch", R"("max")"}}, "ok", Json::parse(R"({"batch": 7, "warnings": ["@a", "b"]})"), "2.json");
  CHECK(table.csv() ==
        "batch,status,step.time_s,result.batch,warnings,file\n"
        "'=SUM(A1)+1,\"impossible: a, b\",,,,\n"
        "-1,ok,0.5,,,1.json\n"
        "max,ok,,7,'@a | b,2.json\n");
}

}  // namespace
}  // namespace lockstep::analysis
