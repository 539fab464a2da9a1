#include "analysis/load/sustain.hpp"

#include <algorithm>
#include <span>

#include "analysis/load/figures.hpp"

namespace lockstep::analysis {
namespace {

using Records = std::span<const sim::RequestRecord>;

/// A server that falls behind by a smaller share of its requests may do so by chance.
constexpr double least_shortfall = 0.01;
constexpr size_t fewest_in_a_half = 100;
/// The fraction of the time below which replicas count as nearly idle.
constexpr double nearly_idle = 0.03;

/// The mean wait of the last fifth, for room in a replica and for a KV cache.
Seconds final_wait(Records records) {
  const Records last = records.last((records.size() + 4) / 5);
  Seconds sum;
  for (const sim::RequestRecord& record : last) {
    sum += record.queued + record.transfer;
  }
  return sum / static_cast<double>(last.size());
}

/// How a server fares in the second half of a trial.
struct Trend {
  explicit Trend(Records records) {
    const size_t half = records.size() / 2;
    const Seconds middle = records[half - 1].sent;
    const Seconds end = records.back().sent;
    const auto answered = static_cast<double>(std::ranges::count_if(
        records, [&](const auto& record) { return record.finished > middle && record.finished <= end; }));
    answered_share = answered / static_cast<double>(half);
    keeps_up = answered_share >= 1 - least_shortfall;
    waits_grow =
        final_wait(records.last(half)) - final_wait(records.first(half)) > least_shortfall * (end - middle);
  }

  double answered_share;
  bool keeps_up;
  /// If it falls behind without this, its batches are still growing, and that has an end.
  bool waits_grow;
};

bool is_nearly_idle(const sim::Service& service, const sim::Server& server) {
  const Seconds allowed = nearly_idle * service.duration;
  return service.decode.busy <= allowed * server.decode.replicas &&
         service.prefill.busy <= allowed * (server.prefill ? server.prefill->replicas : 0);
}

}  // namespace

RateTrial sustain(const Deployment& deployment, const workloads::RequestStream& stream, double rate,
                  Until until, const Progress& progress) {
  using enum RateTrial::State;
  const auto targets = deployment.scenario().inference->targets.value_or(workloads::LatencyTargets{});
  const size_t period = stream.requests.size();
  const size_t most = most_requests_like(stream, deployment.scenario()) / 2;
  for (size_t half = std::min(most, (fewest_in_a_half + period - 1) / period * period);; half *= 2) {
    const workloads::RequestStream scaled = paced(stream, rate, 2 * half);
    const sim::Service service = serve(deployment.server(), scaled, {.progress = progress});
    const LoadFigures figures = figures_of(service, scaled);
    const Trend trend(service.requests);
    const bool is_last = 2 * half > most;
    const bool is_long = 2 * static_cast<double>(half) >= requests_to_settle(figures, figures.requests_per_s);
    const bool is_clear = is_last || (is_long && (trend.keeps_up || trend.waits_grow));
    if (is_clear || (until == Until::TargetsMissed && !figures.meets(targets))) {
      const RateTrial::State state = !is_clear ? Abandoned : trend.keeps_up ? Settled : Overloaded;
      return {rate,
              rate * trend.answered_share,
              rate * figures.output_tokens,
              figures.ttft.percentile(targets.percentile),
              figures.time_per_token.percentile(targets.percentile),
              figures.time_per_token.mean(),
              state,
              state == Settled && figures.meets(targets),
              is_nearly_idle(service, deployment.server())};
    }
  }
}

}  // namespace lockstep::analysis
