// The request loop against queueing theory, with pass times that are given in closed form.
#include "sim/serving/server.hpp"

#include <algorithm>
#include <numeric>

#include "common/random.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using sim::RequestRecord;
using workloads::Balancing;
using workloads::CachePolicy;
using workloads::RequestStream;

/// Each pass takes `per_pass`, and `per_token` for each of its tokens, in every stage. A token is a byte of
/// cache.
sim::ReplicaPool simple_pool(Seconds per_pass, Seconds per_token = {}) {
  return {
      .rules = {.max_batch_tokens = 4096, .max_sequences = 256, .chunked_prefill = true},
      .cache = {.capacity = Bytes{1e9}, .per_token = Bytes{1}},
      .time_pass = [=](int, std::span<const sim::ScheduledPass> passes, std::span<sim::StageTime> stages) {
        double tokens = 0;
        for (const workloads::Cohort& cohort : passes.front().shape) {
          tokens += static_cast<double>(cohort.sequences * cohort.queries);
        }
        std::ranges::fill(stages, sim::StageTime{per_pass + tokens * per_token});
      }};
}

RequestStream all_at_once(int count, workloads::Request request) {
  return {std::vector(count, workloads::SentRequest{request})};
}

RequestStream poisson_stream(int count, double rate, workloads::Request request) {
  RequestStream stream = all_at_once(count, request);
  Random random(1, "arrivals");
  for (int index = 1; index < count; ++index) {
    stream.requests[index].time = stream.requests[index - 1].time + Seconds{random.exponential(1) / rate};
  }
  return stream;
}

template <class Value>
double mean_over(const sim::Service& service, Value value) {
  double sum = 0;
  for (const RequestRecord& record : service.requests) {
    sum += value(record);
  }
  return sum / static_cast<double>(service.requests.size());
}

double latency_of(const RequestRecord& record) {
  return (record.finished - record.sent).value;
}

TEST_CASE("a replica with one slot is an M/D/1 queue", "[serving]") {
  // Four passes of a quarter of a second. By Pollaczek and Khinchine, the mean wait is load / 2 (1 - load).
  const double load = GENERATE(0.3, 0.5, 0.8);
  sim::Server server{simple_pool(Seconds{0.25})};
  server.decode.rules.max_sequences = 1;
  const sim::Service service = serve(server, poisson_stream(200'000, load, {100, 4}));
  const double wait = load / (2 * (1 - load));
  CHECK_THAT(mean_over(service, [](const auto& record) { return record.queued.value; }), near(wait, 0.04));
  CHECK_THAT(mean_over(service, latency_of), near(1 + wait, 0.03));
  CHECK_THAT(service.decode.busy / service.duration, near(load, 0.01));
}

TEST_CASE("the requests in a server obey Little's law", "[serving]") {
  const sim::Server server{simple_pool(Seconds{0.01}, Seconds{1e-4})};
  SECTION("at a rate, the passes and the queue hold rate x latency requests") {
    const sim::Service service = serve(server, poisson_stream(5000, 20, {200, 50}),
                                       {.recorded_replicas = {0}, .most_records = 1'000'000});
    double request_seconds = 0;
    for (const sim::PassRecord& pass : service.passes) {
      for (const workloads::Cohort& cohort : pass.shape) {
        request_seconds += static_cast<double>(cohort.sequences) * (pass.end - pass.start).value;
      }
    }
    const double in_queue = 20 * mean_over(service, [](const auto& record) { return record.queued.value; });
    CHECK_THAT(request_seconds / service.duration.value + in_queue,
               near(20 * mean_over(service, latency_of), 0.02));
  }
  SECTION("with a number of clients, throughput x latency is that number") {
    RequestStream stream = all_at_once(3200, {200, 50});
    stream.concurrency = 32;
    const sim::Service service = serve(server, stream);
    CHECK_THAT(3200 / service.duration.value * mean_over(service, latency_of), near(32, 0.01));
  }
}

TEST_CASE("a long prompt is cut into chunks, or else takes a pass of its own", "[serving]") {
  sim::Server server{simple_pool(Seconds{1})};
  server.decode.rules.max_batch_tokens = 100;
  const RequestStream stream = all_at_once(2, {250, 1});
  // 500 tokens make five full passes, and the first prompt ends in the third.
  CHECK(serve(server, stream).requests[0].first_token == Seconds{3});
  CHECK(serve(server, stream).requests[1].first_token == Seconds{5});
  server.decode.rules.chunked_prefill = false;
  CHECK(serve(server, stream).requests[0].first_token == Seconds{1});
  CHECK(serve(server, stream).requests[1].first_token == Seconds{2});
}

TEST_CASE("a full cache preempts the newest request, unless answers are reserved", "[serving]") {
  sim::Server server{simple_pool(Seconds{1})};
  // Ten blocks. Each request needs one at first, and seven in the end.
  server.decode.cache.capacity = Bytes{160};
  const RequestStream stream = all_at_once(2, {16, 97});

  const sim::Service preempting = serve(server, stream);
  CHECK(preempting.requests[0].preemptions == 0);
  CHECK(preempting.requests[0].finished == Seconds{97});
  CHECK(preempting.requests[1].preemptions == 1);
  // Both had five blocks, and so 65 tokens of their answers, when the cache was full.
  CHECK(preempting.requests[1].finished == Seconds{97 + (97 - 65)});
  CHECK(preempting.decode.peak_cache_use == 1);

  server.decode.rules.policy = CachePolicy::NoEvict;
  const sim::Service reserving = serve(server, stream);
  CHECK(reserving.requests[1].preemptions == 0);
  CHECK(reserving.requests[1].queued == Seconds{97});
  CHECK(reserving.duration == Seconds{2 * 97});
}

/// Prompts of 96 tokens, 100 s apart, of which the first 64 are named.
RequestStream with_prefixes(const std::vector<std::uint64_t>& names) {
  RequestStream stream{.segment_tokens = 64};
  for (const std::uint64_t name : names) {
    stream.requests.push_back(
        {{96, 1}, Seconds{100.0 * static_cast<double>(stream.requests.size())}, {name}});
  }
  return stream;
}

std::vector<int> of_each(const sim::Service& service, int RequestRecord::*field) {
  std::vector<int> values;
  for (const RequestRecord& record : service.requests) {
    values.push_back(record.*field);
  }
  return values;
}

TEST_CASE("a cached prefix is not computed again, until it has been evicted", "[serving]") {
  sim::Server server{simple_pool({}, Seconds{1})};
  server.decode.rules.prefix_cache = true;
  const RequestStream stream = with_prefixes({1, 2, 1, 3, 4, 1});
  const sim::Service roomy = serve(server, stream);
  CHECK(of_each(roomy, &RequestRecord::cached_tokens) == std::vector{0, 0, 64, 0, 0, 64});
  CHECK(latency_of(roomy.requests[2]) == 96 - 64);

  // One running request leaves room for one idle prefix.
  server.decode.cache.capacity = Bytes{96 + 64};
  CHECK(of_each(serve(server, stream), &RequestRecord::cached_tokens) == std::vector{0, 0, 64, 0, 0, 0});
}

TEST_CASE("each router chooses as it says", "[serving]") {
  sim::Server server{simple_pool(Seconds{1})};
  server.decode.replicas = 2;
  server.decode.rules.prefix_cache = true;
  RequestStream stream = with_prefixes({1, 2, 2, 2});
  const auto replicas = [&](Balancing router) {
    server.router = router;
    return of_each(serve(server, stream), &RequestRecord::replica);
  };
  CHECK(replicas(Balancing::Prefix) == std::vector{0, 1, 1, 1});
  CHECK(replicas(Balancing::LeastLoaded) == std::vector{0, 1, 0, 1});
  stream.requests.front().output_tokens = 1000;
  CHECK(replicas(Balancing::LeastLoaded) == std::vector{0, 1, 1, 1});
  CHECK(replicas(Balancing::RoundRobin) == std::vector{0, 1, 0, 1});
}

TEST_CASE("a token goes through every stage, and the stages work on other requests meanwhile", "[serving]") {
  sim::Server server{simple_pool({}, Seconds{1})};
  server.decode.stages = 4;
  CHECK(serve(server, all_at_once(1, {1, 100})).duration == Seconds{400});
  CHECK_THAT(serve(server, all_at_once(4, {1, 100})).duration.value, near(400, 0.04));
}

TEST_CASE("only the request whose cache is on its way waits for it", "[serving]") {
  const sim::Server server{.decode = simple_pool(Seconds{1}),
                           .prefill = simple_pool(Seconds{5}),
                           .transfer_time = [](int, int, int tokens) { return Seconds{tokens / 10.0}; }};
  RequestStream stream = all_at_once(2, {100, 101});
  stream.requests[1].time = Seconds{20};
  const sim::Service service = serve(server, stream);
  for (const RequestRecord& record : service.requests) {
    CHECK(record.first_token - record.sent == Seconds{5});
    CHECK(record.transfer == Seconds{10});
    CHECK(latency_of(record) == 5 + 10 + 100);
  }
}

TEST_CASE("every request is answered, however little room there is", "[serving][random]") {
  int preemptions = 0;
  for (int seed = 0; seed < 400; ++seed) {
    INFO(seed);
    Random random(seed, "server");
    const auto random_pool = [&] {
      sim::ReplicaPool pool = simple_pool(Seconds{0.01}, Seconds{1e-4});
      pool.in_step = 1 + random.below(2);
      pool.replicas = pool.in_step * (1 + random.below(2));
      pool.stages = 1 + random.below(3);
      pool.rules = {1 + random.below(300), 1 + random.below(20), random.below(2) == 0, random.below(2) == 0,
                    static_cast<CachePolicy>(random.below(2))};
      pool.cache.capacity = Bytes{320.0 + random.below(600)};
      return pool;
    };
    const sim::Server server{random_pool(), seed % 2 == 0 ? std::optional(random_pool()) : std::nullopt,
                             [](int, int, int) { return Seconds{0.02}; }, static_cast<Balancing>(seed % 3)};
    RequestStream stream = poisson_stream(60, 50, {});
    stream.segment_tokens = 32;
    for (workloads::SentRequest& request : stream.requests) {
      request.input_tokens = 1 + random.below(200);
      request.output_tokens = 1 + random.below(100);
      const int family = random.below(3);
      while (std::ssize(request.segments) < request.input_tokens / 32) {
        request.segments.push_back(10 * request.segments.size() + family);
      }
    }
    const sim::Service service = serve(server, stream);
    for (size_t index = 0; const RequestRecord& record : service.requests) {
      REQUIRE(latency_of(record) >= 0.01 * stream.requests[index++].output_tokens);
      preemptions += record.preemptions;
    }
    REQUIRE(service.decode.peak_cache_use <= 1);
  }
  CHECK(preemptions > 0);
}

}  // namespace
}  // namespace lockstep::test
