#include "analysis/load/figures.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace lockstep::analysis {
namespace {

using sim::RequestRecord;

/// A queue that grows by less each second may be no more than chance.
constexpr double least_queue_growth = 0.02;
/// Nor does it count until it has grown by so many prefills.
constexpr double least_prefills_queued = 5;
constexpr double latencies_to_settle = 10;

Seconds mean_of(std::span<const RequestRecord> records, Seconds RequestRecord::*time) {
  Seconds sum;
  for (const RequestRecord& record : records) {
    sum += record.*time;
  }
  return sum / static_cast<double>(records.size());
}

/// Compares the last fifth of the requests with the first.
std::optional<double> queue_growth(std::span<const RequestRecord> records) {
  const size_t fifth = (records.size() + 4) / 5;
  const auto change_of = [&](Seconds RequestRecord::*time) {
    return mean_of(records.last(fifth), time) - mean_of(records.first(fifth), time);
  };
  Seconds prefill;
  for (const RequestRecord& record : records) {
    prefill += std::max(Seconds{}, record.first_token - record.sent - record.queued) /
               static_cast<double>(records.size());
  }
  const Seconds growth = change_of(&RequestRecord::queued);
  const Seconds span = change_of(&RequestRecord::sent);
  const bool grows =
      span > Seconds{} && growth > std::max(least_queue_growth * span, least_prefills_queued * prefill);
  return grows ? std::optional(growth / span) : std::nullopt;
}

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
  return !queue_growth && is_within(ttft, targets.ttft) && is_within(time_per_token, targets.time_per_token);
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
  figures.queue_growth = stream.rate() ? queue_growth(service.requests) : std::nullopt;
  return figures;
}

double requests_to_settle(const LoadFigures& figures, double rate) {
  return latencies_to_settle * rate * (figures.latency.mean() - figures.queueing.mean()).value;
}

}  // namespace lockstep::analysis
