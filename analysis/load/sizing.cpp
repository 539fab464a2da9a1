#include "analysis/load/sizing.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/random.hpp"

namespace lockstep::analysis {
namespace {

constexpr double rate_resolution = 1.02;
constexpr double highest_tried_rate = 1e7;
/// The percentiles of fewer requests are too noisy to size by.
constexpr size_t fewest_in_a_trial = 1000;
/// The trials crowd around the answer, and a curve also needs some far from it.
constexpr std::array shares_for_a_curve = {0.1, 0.35, 0.65};

workloads::RequestStream with_poisson_arrivals(const workloads::RequestStream& stream, std::uint64_t seed) {
  workloads::RequestStream open{.segment_tokens = stream.segment_tokens};
  Random random(seed, "arrivals");
  Seconds time;
  for (size_t index = 0; index < std::max(fewest_in_a_trial, stream.requests.size()); ++index) {
    open.requests.push_back(stream.requests[index % stream.requests.size()]);
    open.requests.back().time = time;
    time.value += random.exponential(1);
  }
  return open;
}

/// How many more trials narrow a range to the resolution, given the ratio of its ends.
double bisections_of(double ratio) {
  return std::ceil(std::log2(std::log(ratio) / std::log(rate_resolution)));
}

}  // namespace

Sizing highest_rate(const Deployment& deployment, const workloads::RequestStream& stream, double guess,
                    const Progress& progress) {
  const workloads::RequestStream open =
      stream.rate() ? stream : with_poisson_arrivals(stream, deployment.scenario().seed);
  Sizing sizing;
  Remainder work(progress);
  const auto attempt = [&](double rate, double trials_left) {
    return sizing.trials.emplace_back(
        sustain(deployment, open, rate, Until::TargetsMissed, work.take(trials_left)));
  };
  std::optional<double> too_high;
  for (double rate = guess; rate < highest_tried_rate;) {
    const double to_the_answer = too_high && sizing.highest
                                     ? bisections_of(*too_high / sizing.highest->requests_per_s)
                                     : 2 + bisections_of(2);
    const RateTrial trial = attempt(rate, to_the_answer + shares_for_a_curve.size());
    if (trial.meets_targets) {
      sizing.highest = trial;
    } else {
      too_high = rate;
    }
    if (sizing.highest ? too_high && *too_high < sizing.highest->requests_per_s * rate_resolution
                       : trial.is_nearly_idle) {
      break;
    }
    rate = !too_high         ? 2 * rate
           : !sizing.highest ? rate / 2
                             : std::sqrt(*too_high * sizing.highest->requests_per_s);
  }
  if (sizing.highest) {
    for (double left = shares_for_a_curve.size(); const double share : shares_for_a_curve) {
      attempt(share * sizing.highest->requests_per_s, left--);
    }
  }
  std::ranges::sort(sizing.trials, {}, &RateTrial::requests_per_s);
  return sizing;
}

}  // namespace lockstep::analysis
