#include "analysis/load/sizing.hpp"

#include <algorithm>
#include <cmath>

#include "common/random.hpp"

namespace lockstep::analysis {
namespace {

constexpr double rate_resolution = 1.02;
constexpr double highest_tried_rate = 1e7;
/// The percentiles of fewer requests are too noisy to size by.
constexpr size_t fewest_in_a_trial = 1000;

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

}  // namespace

Sizing highest_rate(const Deployment& deployment, const workloads::RequestStream& stream, double guess,
                    const Progress& progress) {
  const workloads::RequestStream open =
      stream.rate() ? stream : with_poisson_arrivals(stream, deployment.scenario().seed);
  Sizing sizing;
  const auto attempt = [&](double rate) {
    constexpr double usual_trials = 12;
    sizing.trials.push_back(sustain(deployment, open, rate, Until::TargetsMissed));
    if (progress) {
      progress(std::min(1.0, static_cast<double>(sizing.trials.size()) / usual_trials));
    }
    return sizing.trials.back();
  };
  std::optional<double> too_high;
  for (double rate = guess; rate < highest_tried_rate;) {
    const RateTrial trial = attempt(rate);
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
  // The trials crowd around the answer, and a curve also needs some far from it.
  if (sizing.highest) {
    for (const double share : {0.1, 0.35, 0.65}) {
      attempt(share * sizing.highest->requests_per_s);
    }
  }
  std::ranges::sort(sizing.trials, {}, &RateTrial::requests_per_s);
  return sizing;
}

}  // namespace lockstep::analysis
