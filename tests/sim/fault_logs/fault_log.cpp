#include "sim/fault_logs/fault_log.hpp"

#include <string>

#include "common/input/files.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::sim {
namespace {

using test::contains;
using test::near;

std::string refusal_of_log(const std::string& text) {
  return test::refusal([&] { parse_fault_log(text, "log", std::nullopt); });
}

TEST_CASE("a fault log reads the same in every spelling", "[fault-log]") {
  const std::string text = GENERATE(
      as<std::string>(), "node,start,end,cause\na,0s,2h,GPU\nb,1.5h,1d,\n",
      "Faults of May\n\nCause;Node;Start;End\n;b;90 min;24h\nGPU;a;0min;120min\n",
      "node,start,end,cause\na,2024-02-29,2024/2/29 02:00,GPU\n"
      "b,2024-02-29T03:30:00+02:00,2024-03-01T00:00:00Z,\n",
      "node,start,end,cause\na,29 Feb 2024,\"February 29, 2024 2:00 AM\",GPU\nb,29-Feb-24 01:30,1 March "
      "2024,\n",
      R"([{"node_id": "a", "event_time": 0, "event_type": "fault_start", "fault_type": {"Class": "GPU"}},
          {"node_id": 7, "event_time": 0.0625, "event_type": "fault_start"},
          {"node_id": 7, "event_time": 1.0, "event_type": "fault_end"},
          {"node_id": "a", "event_time": 0.08333333333333, "event_type": "fault_end"}])");
  const FaultLog log = parse_fault_log(text, "log", std::nullopt);
  REQUIRE(log.faults.size() == 2);
  CHECK(log.nodes == 2);
  CHECK(log.length == day);
  CHECK(log.causes == std::vector<std::string>{"GPU", "fault"});
  CHECK_THAT(log.faults[0].end.value, near(7200));
  CHECK_THAT(log.faults[1].start.value, near(5400));
}

TEST_CASE("bare times need their unit, and Unix times count from the first fault", "[fault-log]") {
  const std::string text = "node;start;end\na;1700000000;1700000060,5\n";
  CHECK_THAT(refusal_of_log(text), contains("line 2") && contains("failures.trace_time_unit"));
  CHECK(parse_fault_log(text, "log", Seconds{1}).length == Seconds{60.5});
}

TEST_CASE("a fault on a node that is already down prolongs the first", "[fault-log]") {
  const FaultLog log = parse_fault_log("node,start,end\na,1h,3h\nA,2h,5h\na,5h,5h\n", "log", std::nullopt);
  REQUIRE(log.faults.size() == 2);
  CHECK(log.faults[0].end == 5 * hour);
}

TEST_CASE("a log marks a fault as slow by its slowdown or its effect", "[fault-log]") {
  const std::string text =
      GENERATE(as<std::string>(), "node,start,end,slowdown\na,0s,1d,1.5\na,2h,3h,\n",
               "Node;Start;End;Effect;Slowdown\na;0s;1d;Slow;1,5\na;2h;3h;job killed;1\n",
               R"([{"node_id": "a", "event_time": 0, "event_type": "fault_start", "slowdown": 1.5},
          {"node_id": "a", "event_time": 1, "event_type": "fault_end"},
          {"node_id": "b", "event_time": 0.5, "event_type": "fault_start"}])");
  const FaultLog log = parse_fault_log(text, "log", std::nullopt);
  REQUIRE(log.faults.size() == 2);
  CHECK(log.faults[0].effect == Effect::Slow);
  CHECK(log.faults[0].slowdown == 1.5);
  CHECK(log.faults[0].end == day);
  CHECK(log.faults[1].effect == Effect::Stop);
  CHECK(log.causes == std::vector<std::string>{"fault (slow)", "fault"});
  CHECK(log.warnings.size() == (text.find("job killed") == std::string::npos ? 0 : 1));
}

TEST_CASE("an effect and a slowdown that disagree are refused with their line", "[fault-log]") {
  const std::string cells = GENERATE(as<std::string>(), "slow,", "slow,0.5", "stop,2", ",fast");
  CHECK_THAT(refusal_of_log("node,start,end,effect,slowdown\na,1h,2h," + cells + "\n"),
             contains("log, line 2") && contains("slowdown"));
}

TEST_CASE("a malformed fault log is refused with its line", "[fault-log]") {
  const std::string row = GENERATE(as<std::string>(), "b,3h,2h", "b,soon,2h", "b,1h", ",1h,2h", "b,-1h,2h",
                                   "b,2024-05-01,2024-05-02", "b,1e300d,1e301d");
  CHECK_THAT(refusal_of_log("node,start,end\na,1h,2h\n" + row + "\n"), contains("log, line 3"));
}

TEST_CASE("so is an impossible date, and a log without faults", "[fault-log]") {
  CHECK_THAT(refusal_of_log("node,start,end\na,2023-02-29,2023-03-01\n"), contains("line 2"));
  CHECK_THAT(refusal_of_log("node,start,end\na,2023-02-01 25:00,2023-03-01\n"), contains("line 2"));
  CHECK_THAT(refusal_of_log("node,start,end\na,05/01/24,05/02/24\n"), contains("year first"));
  CHECK_THAT(refusal_of_log("[]"), contains("no faults"));
}

TEST_CASE("a malformed JSON event is refused with its line", "[fault-log]") {
  const std::string event = GENERATE(
      as<std::string>(), R"({"node_id": "b", "event_time": 2, "event_type": "fault_end"})",
      R"({"node_id": "b", "event_time": "2", "event_type": "fault_start"})",
      R"({"node_id": "b", "event_time": 2, "event_type": "reboot"})", R"({"node_id": "b"})", "7", "{1}");
  const std::string before = R"([ // Commas, and [brackets
    {"node_id": "a,\"]", "event_time": 1, "event_type": "fault_start"},
    /* a, b */
    )";
  CHECK_THAT(refusal_of_log(before + event + "\n]"), contains("line 4"));
}

TEST_CASE("the InfiniteHBD log has 584 faults, two of them on a node already down", "[fault-log][.samples]") {
  const std::string path = test::sample_file("faults/fault_trace.json");
  const FaultLog log = parse_fault_log(read_text(path), path, std::nullopt);
  CHECK(log.faults.size() == 582);
  CHECK_THAT(log.length / day, near(348.5, 0.002));
}

}  // namespace
}  // namespace lockstep::sim
