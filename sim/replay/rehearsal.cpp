#include "sim/replay/rehearsal.hpp"

#include <algorithm>
#include <utility>

#include "sim/replay/gangs.hpp"
#include "sim/replay/ranks.hpp"

namespace lockstep::sim {

using Estimate = FoldedNetwork::Estimate;

Seconds Rehearsal::lone_step() {
  if (!lone_step_) {
    lone_step_ = step_at([](const Estimate& time) { return time.lone; });
  }
  return *lone_step_;
}

double Rehearsal::exposure() {
  return step_at([](const Estimate& time) { return time.lone * (time.leaves_domain ? 2 : 1); }) /
             lone_step() -
         1;
}

bool Rehearsal::casts_doubt_on(Seconds step) {
  // The step's error reached a quarter of this congestion's share in the jobs that were compared.
  constexpr double most_congestion = 0.04;
  const Seconds least_trusted = step * (1 - most_congestion);
  if (lone_step_ >= least_trusted) {
    return false;
  }
  const std::vector<bool> is_unlike = unlike_routes(setup_.channels, folding_);
  const auto uncongested = [&](const Estimate& time) {
    return is_unlike[time.channel] ? time.lone : time.mean;
  };
  return std::ranges::count(is_unlike, true) > 0 && step_at(uncongested) < least_trusted;
}

Seconds Rehearsal::step_at(FoldedNetwork::Pace pace) {
  network_.rehearse(std::move(pace));
  const Seconds step = run_ranks(setup_, folding_, network_, {}).time;
  network_.rehearse(nullptr);
  return step;
}

}  // namespace lockstep::sim
