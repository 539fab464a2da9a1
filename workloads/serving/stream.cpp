#include "workloads/serving/stream.hpp"

#include <algorithm>

#include "common/random.hpp"
#include "common/special_functions.hpp"

namespace lockstep::workloads {
namespace {

constexpr double requests_per_client = 10;
constexpr Seconds usual_span = 5 * minute;
constexpr double fewest_at_a_rate = 1000;

int count_of(const Inference& inference) {
  const RequestLoad& load = *inference.load;
  // With targets, the same requests are also sent at other rates.
  const double usual =
      load.concurrency
          ? std::max(inference.targets ? fewest_at_a_rate : 1, *load.concurrency * requests_per_client)
          : std::max(fewest_at_a_rate, load.requests_per_s.value_or(0) * usual_span.value);
  return load.requests.value_or(static_cast<int>(std::min<double>(usual, most_requests)));
}

bool all_begin_alike(const RequestStream& stream) {
  const std::vector<std::uint64_t>& first = stream.requests.front().segments;
  return !first.empty() && std::ranges::all_of(stream.requests, [&](const SentRequest& request) {
    return request.segments.empty() || request.segments.front() == first.front();
  });
}

}  // namespace

std::optional<double> RequestStream::rate() const {
  const Seconds span = requests.back().time;
  return span > Seconds{} ? std::optional(static_cast<double>(requests.size() - 1) / span.value)
                          : std::nullopt;
}

RequestStream draw_stream(const Inference& inference, std::uint64_t seed) {
  const RequestLoad& load = *inference.load;
  RequestStream stream{.segment_tokens = load.shared_prefix_tokens.value_or(1),
                       .concurrency = load.concurrency};
  Random random(seed, "arrivals");
  Seconds time;
  const std::vector<Requests> batches = RequestMix(inference, seed).batches(count_of(inference));
  for (const Request& request : batches.front()) {
    SentRequest& sent = stream.requests.emplace_back(SentRequest{request, time});
    if (load.shared_prefix_tokens && request.input_tokens >= stream.segment_tokens) {
      sent.segments = {0};
    }
    time.value +=
        load.burstiness ? gamma_quantile(*load.burstiness, random.uniform()) : random.exponential(1);
  }
  for (SentRequest& request : stream.requests) {
    request.time = load.requests_per_s ? request.time / *load.requests_per_s : Seconds{};
  }
  // As in vLLM's benchmark, the gaps are scaled so that the drawn rate is exactly the one asked for.
  return stream.rate() ? paced(stream, *load.requests_per_s, stream.requests.size()) : stream;
}

RequestStream paced(const RequestStream& stream, double rate, size_t count) {
  const size_t period = stream.requests.size();
  const double stretch = *stream.rate() / rate;
  const size_t kept_segments = all_begin_alike(stream) ? 1 : 0;
  RequestStream result{.segment_tokens = stream.segment_tokens};
  for (size_t index = 0; index < count; ++index) {
    const size_t repeat = index / period;
    SentRequest& request = result.requests.emplace_back(stream.requests[index % period]);
    request.time = request.time * stretch + Seconds{static_cast<double>(repeat * period) / rate};
    for (size_t place = kept_segments; repeat > 0 && place < request.segments.size(); ++place) {
      request.segments[place] = mix(request.segments[place], repeat);
    }
  }
  return result;
}

}  // namespace lockstep::workloads
