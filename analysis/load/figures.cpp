#include "analysis/load/figures.hpp"

#include <algorithm>
#include <numeric>

namespace lockstep::analysis {
namespace {

using sim::RequestRecord;

constexpr double latencies_to_settle = 10;

}  // namespace

Durations::Durations(std::vector<Seconds> times) : sorted_(std::move(times)) {
  std::ranges::sort(sorted_);
  mean_ = std::accumulate(sorted_.begin(), sorted_.end(), Seconds{}) /
          std::max(1.0, static_cast<double>(sorted_.size()));
}

Seconds Durations::percentile(double percent) const {
  if (sorted_.empty()) {
    return {};
  }
  const double place = percent / 100 * static_cast<double>(sorted_.size() - 1);
  const auto below = static_cast<size_t>(place);
  const Seconds above = sorted_[std::min(below + 1, sorted_.size() - 1)];
  return sorted_[below] + (above - sorted_[below]) * (place - static_cast<double>(below));
}

bool LoadFigures::meets(const workloads::LatencyTargets& targets) const {
  const auto is_within = [&](const Durations& times, std::optional<Seconds> target) {
    return !target || times.percentile(targets.percentile) <= *target;
  };
  return is_within(ttft, targets.ttft) && is_within(time_per_token, targets.time_per_token);
}

LoadFigures figures_of(const sim::Service& service, const workloads::RequestStream& stream) {
  LoadFigures figures{.offered_requests_per_s = stream.rate()};
  std::vector<Seconds> ttft;
  std::vector<Seconds> time_per_token;
  std::vector<Seconds> latency;
  std::vector<Seconds> queueing;
  std::vector<Seconds> transfer;
  double cached_tokens = 0;
  for (size_t index = 0; index < stream.requests.size(); ++index) {
    const workloads::SentRequest& request = stream.requests[index];
    const RequestRecord& record = service.requests[index];
    figures.input_tokens += request.input_tokens;
    figures.output_tokens += request.output_tokens;
    figures.preemptions += record.preemptions;
    cached_tokens += record.cached_tokens;
    ttft.push_back(record.first_token - record.sent);
    latency.push_back(record.finished - record.sent);
    queueing.push_back(record.queued);
    if (request.output_tokens > 1) {
      time_per_token.push_back((record.finished - record.first_token) / (request.output_tokens - 1));
      transfer.push_back(record.transfer);
    }
  }
  const auto count = static_cast<double>(stream.requests.size());
  figures.requests_per_s = count / service.duration.value;
  figures.output_tokens_per_s = figures.output_tokens / service.duration.value;
  figures.prefix_hit_rate = cached_tokens / figures.input_tokens;
  figures.input_tokens /= count;
  figures.output_tokens /= count;
  figures.ttft = Durations(std::move(ttft));
  figures.time_per_token = Durations(std::move(time_per_token));
  figures.latency = Durations(std::move(latency));
  figures.queueing = Durations(std::move(queueing));
  figures.cache_transfer = Durations(std::move(transfer));
  return figures;
}

double requests_to_settle(const LoadFigures& figures, double rate) {
  const Seconds waiting = figures.queueing.mean() + figures.cache_transfer.mean();
  return latencies_to_settle * rate * (figures.latency.mean() - waiting).value;
}

}  // namespace lockstep::analysis
