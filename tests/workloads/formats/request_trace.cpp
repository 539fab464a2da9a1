#include "workloads/formats/request_trace.hpp"

#include "common/input/files.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using workloads::RequestStream;

RequestStream requests_in(const std::string& text) {
  return workloads::read_request_trace(text, "requests");
}

TEST_CASE("every form of a trace gives the same requests", "[requests]") {
  const std::string text =
      GENERATE(as<std::string>{}, "time_s,input_tokens,output_tokens\n0,100,7\n1.5,2000,30\n",
               "Output Tokens;Time;Input Tokens;user\n30;11,5;2000;a\n7;10;100;b\n",
               "time_ms,prompt_tokens,completion_tokens\n500,100,7\n2000,2000,30\n",
               "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 23:59:59.2500000,100,7\n"
               "2023-11-17 00:00:00.7500000,2000,30\n",
               R"({"timestamp": 0, "input_length": 100, "output_length": 7}

         {"timestamp": 1500, "input_length": 2000, "output_length": 30, "hash_ids": []})");
  INFO(text);
  const RequestStream stream = requests_in(text);
  REQUIRE(stream.requests.size() == 2);
  CHECK(stream.requests[0].time == Seconds{});
  CHECK_THAT(stream.requests[1].time.value, near(1.5, 1e-6));
  CHECK(stream.requests[0].input_tokens == 100);
  CHECK(stream.requests[1].input_tokens == 2000);
  CHECK(stream.requests[1].output_tokens == 30);
}

TEST_CASE("prompts share only whole blocks, and only from their start", "[requests]") {
  const RequestStream stream = requests_in(R"(
    {"timestamp": 0, "input_length": 1100, "output_length": 1, "hash_ids": [0, 1, 2]}
    {"timestamp": 1, "input_length": 1100, "output_length": 1, "hash_ids": [0, 1, 3]}
    {"timestamp": 2, "input_length": 1100, "output_length": 1, "hash_ids": [9, 1, 2]})");
  REQUIRE(stream.requests[0].segments.size() == 1100 / 512);
  CHECK(stream.requests[0].segments == stream.requests[1].segments);
  CHECK(stream.requests[0].segments[1] != stream.requests[2].segments[1]);
}

TEST_CASE("a bad request is refused with its line", "[requests]") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"time,input,output\n0,5,5\n1,5,0\n", "line 3: output is 0"},
      {"time,input,output\n0,5.5,5\n", "line 2: input is 5.5"},
      {"time,input,output\n0,5,5\n2024-01-01 10:00,5,5\n", "line 3: time is"},
      {"time,input,output\n0,5,5\n1e9,5,5\n", "more than a year"},
      {"timestamp,input,output\n0,5,5\n3000,5,5\n", "name the column time_s or time_ms"},
      {"time,input,output\n", "no requests"},
      {"time,input\n0,5\n", "output_tokens"},
      {"{\"timestamp\": 0, \"input_length\": 5}\n", "line 1: output_length is missing"},
      {"{\"timestamp\": 0, \"input_le", "line 1"},
  }));
  CHECK_THAT(refusal([&, text = text] { requests_in(text); }), contains(message));
}

TEST_CASE("the published traces are read whole", "[.samples]") {
  const RequestStream azure = requests_in(read_text(sample_file("requests/AzureLLMInferenceTrace_conv.csv")));
  REQUIRE(azure.requests.size() == 2000);
  CHECK_THAT(azure.requests.back().time.value, near(424, 0.002));
  double input_tokens = 0;
  for (const workloads::SentRequest& request : azure.requests) {
    input_tokens += request.input_tokens;
  }
  CHECK_THAT(input_tokens / 2000, near(1105, 0.001));

  const RequestStream mooncake =
      requests_in(read_text(sample_file("requests/mooncake_conversation_trace.jsonl")));
  REQUIRE(mooncake.requests.size() == 1000);
  for (const workloads::SentRequest& request : mooncake.requests) {
    REQUIRE(std::ssize(request.segments) == request.input_tokens / 512);
  }
}

}  // namespace
}  // namespace lockstep::test
