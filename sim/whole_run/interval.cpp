#include "sim/whole_run/interval.hpp"

#include <algorithm>
#include <cmath>

#include "common/special_functions.hpp"
#include "sim/whole_run/trials.hpp"

namespace lockstep::sim {
namespace {

/// The curve has this many points on each side of its middle, two to a doubling.
constexpr int points_each_side = 6;
/// Of the search, each of which may move the interval eightfold.
constexpr int most_rounds = 3;
/// Of a job's failures.
constexpr double negligible_share = 1e-4;

/// With exponential failures of mean M, a save that costs C and work W between saves, goodput is
/// proportional to W / (e^((W+C)/M) - 1), however long the reload, the downtime and the drain. It peaks
/// where x = W/M solves x + ln(1 - x) = -C/M.
Seconds exponential_optimum(Seconds cost, Seconds mtbf) {
  return mtbf * (1 + lambert_w(-std::exp(-1 - cost / mtbf)));
}

/// A whole number of fast intervals, so that those stay as the user gave them.
Seconds aligned(Seconds interval, const Saving& saving) {
  if (!saving.fast) {
    return interval;
  }
  return saving.fast->interval * std::max(2.0, std::round(interval / saving.fast->interval));
}

/// With replica groups, a fault stops the whole job only if all other groups are down already.
double share_that_stops_all(const Hazard& hazard, const RunSpec& spec) {
  if (!hazard.group_restart) {
    return 1;
  }
  const Seconds outage = *hazard.group_restart + spec.groups->transfer;
  const double down_over_up = outage.value * spec.failures_per_second() / spec.groups->count;
  const double share = std::pow(down_over_up / (1 + down_over_up), spec.groups->count - 1);
  return share > negligible_share ? share : 0;
}

std::vector<Seconds> intervals_around(Seconds middle) {
  std::vector<Seconds> intervals;
  for (int point = -points_each_side; point <= points_each_side; ++point) {
    intervals.push_back(middle * std::exp2(point / 2.0));
  }
  return intervals;
}

}  // namespace

Seconds young_interval(Seconds cost, Seconds mtbf) {
  return {std::sqrt(2 * cost.value * mtbf.value)};
}

Seconds daly_interval(Seconds cost, Seconds mtbf) {
  const double ratio = cost / (2 * mtbf);
  if (ratio >= 1) {
    return mtbf;
  }
  return young_interval(cost, mtbf) * (1 + std::sqrt(ratio) / 3 + ratio / 9) - cost;
}

std::optional<Seconds> store_mtbf(const RunSpec& spec) {
  double per_second = 0;
  for (const Hazard& hazard : spec.hazards) {
    const bool rolls_back = hazard.effect == Effect::Stop || hazard.effect == Effect::Corrupt;
    per_second +=
        rolls_back && !hazard.fast_tier_survives ? hazard.per_second * share_that_stops_all(hazard, spec) : 0;
  }
  return per_second > 0 ? std::optional(Seconds{1 / per_second}) : std::nullopt;
}

Seconds best_interval(const RunSpec& spec, Seconds shortest, std::uint64_t seed) {
  // Saving again before the last save has drained only stalls.
  shortest = std::max(shortest, spec.saving.write - spec.saving.cost);
  const std::optional<Seconds> mtbf = store_mtbf(spec);
  const Seconds estimate = mtbf ? exponential_optimum(spec.saving.cost, *mtbf) : day;
  const bool has_closed_form =
      spec.weibull_shape == 1 && !spec.recording && !spec.saving.fast && !spec.lemons && !spec.groups;
  IntervalPoint best{aligned(std::max(shortest, estimate), spec.saving), 0};
  if (!mtbf || has_closed_form) {
    return best.interval;
  }

  // Simulate the neighbourhood. If the best lies at an end,
  // look beyond it.
  RunSpec candidate = spec;
  for (int round = 0; round < most_rounds; ++round) {
    const std::vector<Seconds> intervals = intervals_around(best.interval);
    for (const Seconds interval : intervals) {
      candidate.saving.interval = aligned(std::max(shortest, interval), spec.saving);
      const double goodput = sampled_goodput(candidate, seed);
      if (goodput > best.goodput) {
        best = {candidate.saving.interval, goodput};
      }
    }
    if (best.interval >= intervals[1] && best.interval <= intervals[intervals.size() - 2]) {
      break;
    }
  }
  return best.interval;
}

std::vector<IntervalPoint> goodput_by_interval(RunSpec spec, std::uint64_t seed) {
  std::vector<IntervalPoint> curve;
  for (const Seconds interval : intervals_around(spec.saving.interval)) {
    spec.saving.interval = interval;
    curve.push_back({interval, sampled_goodput(spec, seed)});
  }
  return curve;
}

}  // namespace lockstep::sim
