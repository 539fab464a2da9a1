// What a framework and a crowd of GPUs add to a step, and where it is booked.
#include "analysis/scenarios.hpp"
#include "analysis/step/step.hpp"
#include "support/test.hpp"
#include "workloads/formats/native/native.hpp"

namespace lockstep::analysis {
namespace {

using test::near;
using workloads::Purpose;

/// Eight GPUs that never communicate or wait for their hosts, each with these operations.
Step replay_of(const std::string& version, const std::string& operations, test::Settings settings) {
  settings.emplace_back("software.host_time=0s");
  const std::string text = "{" + version + R"("ranks": 8, "programs": [{"block": "step"}],
      "blocks": [{"name": "step", "operations": [)" +
                           operations + "]}]}";
  return simulate_step(workloads::parse_native(text, "trace"), machine_of(test::small_scenario(settings)));
}

const std::string a_matmul = R"({"op": "matmul", "m": 4096, "n": 4096, "k": 4096})";
const std::string version_2 = R"("format_version": 2, )";

TEST_CASE("keeping the pace of the slowest GPU is waiting, not compute", "[overheads]") {
  const Step even = replay_of(version_2, a_matmul, {R"(software={"speed_spread": 0})"});
  const Step spread = replay_of(version_2, a_matmul, {R"(software={"speed_spread": 0.05})"});
  CHECK_THAT(spread.breakdown[Purpose::Compute].value, near(even.time.value));
  // The expected maximum of 8 standard normals (Tippett, 1925).
  CHECK_THAT(spread.breakdown.wait / even.time, near(0.05 * 1.4236, 0.01));
  CHECK_THAT((spread.breakdown[Purpose::Compute] + spread.breakdown.wait).value, near(spread.time.value));
}

TEST_CASE("a GPU runs at the slower of its own jitter and the job's pace", "[overheads]") {
  const auto time_with = [](const std::string& spread, const std::string& jitter) {
    const test::Settings settings = {R"(software={"speed_spread": )" + spread + "}",
                                     "degraded.jitter=" + jitter};
    return replay_of(version_2, a_matmul, settings).time;
  };
  for (const char* spread : {"0.02", "0.05"}) {
    for (const char* jitter : {"0.01", "0.05", "0.2"}) {
      CHECK_THAT(time_with(spread, jitter).value,
                 near(std::max(time_with(spread, "0"), time_with("0", jitter)).value));
    }
  }
}

TEST_CASE("a trace pays the step's overhead where it says, and an old one at its end", "[overheads]") {
  const auto overhead_of = [](const std::string& version, const std::string& operations) {
    const auto time_with = [&](const std::string& overhead) {
      return replay_of(version, operations, {R"(software={"step_overhead": ")" + overhead + R"("})"}).time;
    };
    return std::round((time_with("1s") - time_with("0s")).value * 1e6) / 1e6;
  };
  const std::string stated = R"({"op": "step_overhead"})";
  CHECK(overhead_of(version_2, a_matmul) == 0);
  CHECK(overhead_of(version_2, stated + "," + a_matmul + "," + stated) == 2);
  const std::string old = GENERATE("", R"("format_version": 1, )");
  CHECK(overhead_of(old, a_matmul) == 1);
  CHECK(overhead_of(old, a_matmul + "," + stated) == 1);
  CHECK(overhead_of(old, R"({"op": "timed", "duration": "1s"}, {"op": "work", "flops": 1e12})") == 0);
}

TEST_CASE("an old program that another one calls pays the overhead only once", "[overheads]") {
  const workloads::Trace trace = workloads::parse_native(R"({"ranks": 2,
      "programs": [{"block": "inner", "ranks": "0"}, {"block": "outer", "ranks": "1"}],
      "blocks": [{"name": "inner", "operations": [{"op": "memory_pass", "bytes": "0B"}]},
                 {"name": "outer", "operations": [{"op": "call", "block": "inner", "times": 3}]}]})",
                                                         "trace");
  const Scenario scenario = test::small_scenario({R"(software={"step_overhead": "1s", "host_time": "0s"})"});
  CHECK(simulate_step(trace, machine_of(scenario)).kernel_time_of_rank ==
        std::vector<Seconds>(2, Seconds{1}));
}

}  // namespace
}  // namespace lockstep::analysis
