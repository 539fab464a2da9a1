// The native trace format: lists of ranks, the exact round trip, defaults, and refusals.
#include "workloads/formats/native/native.hpp"
#include "support/test.hpp"
#include "workloads/formats/native/rank_list.hpp"

namespace lockstep::workloads {
namespace {

using test::contains;
using test::refusal;

/// Uses every kind of operation, with no key at its default.
Trace trace_with_everything() {
  Trace trace;
  trace.program_of_rank = {1, 2, 1, 2};
  trace.communicators = {{"tp", false, {{1, 0}, {3, 2}}}, {"next", true, {{0, 1}, {2, 3}, {3, 0}}}};
  trace.streams = {"first", "side"};
  trace.events = {"unused", "a \"quoted\" event"};
  trace.loads = {{"experts", {0.1, 1.9, 0.1, 1.9}}, {"uneven", {1, 1, 1, 1.0 / 3}}};
  const Attention attention{2, 8, 4, 128, 256, 64, 32, false, 16, true, Precision::Fp16, Precision::Fp8};
  trace.blocks = {
      {"layer",
       {{"qkv", Compute{Matmul{3, 5, 7, 2, Precision::Fp8, Precision::Int4, true}, 0}, Purpose::Recompute},
        {"", Compute{attention}},
        {"norm", Compute{MemoryPass{{1e9 / 3}}}, Purpose::Optimizer, 1, {}, 1},
        {"offload", Compute{HostCopy{{0}}}},
        {"other", Compute{Work{1.5e12, {1024}}}},
        {"measured", Compute{Timed{{1.23456789e-7}}}},
        {"dispatch", Collective{CollectiveKind::AllToAll, 0, {12935233536.0}, 0, 1}, Purpose::Ep, 0, {1}},
        {"gather", Collective{CollectiveKind::AllGather, 0, {3}}, Purpose::Compute}}},
      {"sender", {{"forward 0", Call{0, 3}}, {"activations", Send{1, {64}}, Purpose::Pp, 1}}},
      {"receiver", {{"activations", Receive{1, {64}}, Purpose::Pp, 1, {}, 1}, {"", Mark{}, {}, 0, {1}}}}};
  return trace;
}

std::string with_operation(const std::string& line) {
  return R"({"ranks": 4, "programs": [{"block": "step"}], "communicators": [{"name": "all"}],
             "blocks": [{"name": "step", "operations": [)" +
         line + "]}]}";
}

std::string refusal_of(const std::string& text) {
  return refusal([&] { parse_native(text, "trace.json"); });
}

TEST_CASE("Lists of ranks have ranges, steps and shifted copies", "[formats]") {
  CHECK(parse_rank_list("0-3,8") == std::vector{0, 1, 2, 3, 8});
  CHECK(parse_rank_list(" 4 - 20:8 ") == std::vector{4, 12, 20});
  CHECK(parse_rank_list("0-1 + 0-16:8") == std::vector{0, 1, 8, 9, 16, 17});
  CHECK(rank_list_text({0, 1, 8, 9, 16, 17}) == "0-1 + 0-16:8");
  for (const char* bad : {"", "a", "-1", "3-1", "0-4:0", "1,,2", "1+", "1.5"}) {
    CAPTURE(bad);
    CHECK(!refusal([&] { parse_rank_list(bad); }).empty());
  }
  CHECK_THAT(refusal([] { parse_rank_list("0-99999999999"); }), contains("limit"));
  CHECK_THAT(refusal([] { parse_rank_list("0-99999 + 0-99999"); }), contains("limit"));
}

TEST_CASE("Every short list of ranks reads back as it was written", "[formats]") {
  constexpr int base = 5;
  for (int code = 1; code < base * base * base * base * base * base; ++code) {
    std::vector<int> ranks;
    for (int rest = code; rest > 0; rest /= base) {
      ranks.push_back(rest % base);
    }
    REQUIRE(parse_rank_list(rank_list_text(ranks)) == ranks);
  }
}

TEST_CASE("A native trace reads back exactly", "[formats]") {
  const Trace trace = trace_with_everything();
  CHECK(parse_native(native_text(trace), "trace.json") == trace);
}

TEST_CASE("Blocks of the same name stay apart", "[formats]") {
  Trace trace = trace_with_everything();
  trace.blocks[2].name = trace.blocks[1].name;
  const Trace read = parse_native(native_text(trace), "trace.json");
  CHECK(read.program_of_rank == trace.program_of_rank);
  CHECK(read.blocks[2].operations == trace.blocks[2].operations);
}

TEST_CASE("Regular groups take the same room at any number of ranks", "[formats]") {
  constexpr int ranks = 1 << 17;
  Trace trace{
      std::vector<int>(ranks), {{"step"}}, {{"tp"}, {"dp", false, std::vector<std::vector<int>>(128)}}};
  for (int rank = 0; rank < ranks; ++rank) {
    trace.communicators[0].groups.resize(rank / 8 + 1);
    trace.communicators[0].groups.back().push_back(rank);
    trace.communicators[1].groups[rank % 128].push_back(rank);
  }
  const std::string text = native_text(trace);
  CHECK(text.size() < 500);
  CHECK(parse_native(text, "trace.json") == trace);
}

TEST_CASE("A trace written by hand needs only what it uses", "[formats]") {
  const Trace trace = parse_native(with_operation(R"(
      {"op": "attention", "heads": 8, "queries": 128, "head_dim": 64, "precision": "FP8", "signals": "done"},
      {"OP": "All-Reduce", "communicator": "all", "bytes": "1 GiB", "stream": "comm", "after": ["done"]},  // ends
      )"),
                                   "trace.json");
  CHECK(trace.program_of_rank == std::vector{0, 0, 0, 0});
  CHECK(trace.communicators[0].groups == std::vector<std::vector<int>>{{0, 1, 2, 3}});
  CHECK(trace.streams == std::vector<std::string>{"main", "comm"});
  const Attention attention{1, 8, 8, 128, 128, 64, 64, true, 0, false, Precision::Fp8, Precision::Fp8};
  const std::vector<Operation> expected = {
      {"attention", Compute{attention}, Purpose::Compute, main_stream, {}, 0},
      {"all_reduce", Collective{CollectiveKind::AllReduce, 0, gibibyte}, Purpose::OtherComm, 1, {0}},
      {"step overhead", Compute{step_overhead}, Purpose::Optimizer}};
  CHECK(trace.blocks[0].operations == expected);
}

TEST_CASE("A bad operation is refused with its place and the fix", "[formats]") {
  const auto [line, advice] = GENERATE(table<std::string, std::string>({
      {R"({"op": "matmull"})", "matmul"},
      {R"({"m": 1})", R"("op")"},
      {R"({"op": "matmul", "m": 1, "n": 1})", "operations.0.k"},
      {R"({"op": "timed", "duration": "1ms", "bytes": "1B"})", "unknown key"},
      {R"({"op": "all_reduce", "communicator": "al", "bytes": "1B"})", R"(did you mean "all")"},
      {R"({"op": "all_reduce", "communicator": "all", "bytes": 1024})", "unit"},
      {R"({"op": "send", "communicator": "all", "bytes": "1B"})", "pairs"},
      {R"({"op": "call", "block": "step"})", "calls itself"},
  }));
  const std::string message = refusal_of(with_operation(line));
  CHECK_THAT(message, contains("trace.json") && contains(R"(block "step")") && contains(advice));
}

TEST_CASE("A trace whose ranks do not add up is refused", "[formats]") {
  const std::string blocks = R"("blocks": [{"name": "a", "operations": []}]})";
  CHECK_THAT(refusal_of(R"({"ranks": 4, "programs": [{"block": "a", "ranks": "0-2"}],)" + blocks),
             contains("rank 3 has none"));
  CHECK_THAT(refusal_of(R"({"ranks": 2, "programs": [{"block": "a", "ranks": [0, 1, 1]}],)" + blocks),
             contains("rank 1 already has a program"));
  CHECK_THAT(refusal_of(R"({"ranks": 2, "programs": [{"block": "a"}],
                            "communicators": [{"name": "c", "pairs": ["0,1"], "offsets": "0-1"}],)" +
                        blocks),
             contains("there is no rank 2"));
  CHECK_THAT(refusal_of(R"({"format_version": 3, "novelty": 1})"), contains("newer"));
}

TEST_CASE("A native trace cut short anywhere is refused with its line", "[formats]") {
  const std::string text = native_text(trace_with_everything());
  for (size_t length = 0; length < text.rfind('}'); length += 7) {
    REQUIRE_THAT(refusal_of(text.substr(0, length)), contains("trace.json, line "));
  }
}

}  // namespace
}  // namespace lockstep::workloads
