#include "analysis/generation.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <utility>

#include "platforms/software.hpp"

namespace lockstep::analysis {
namespace {

/// A stretch of steps is halved again while its middle moves the sum by more than this share of the whole.
constexpr double tolerance = 5e-4;
/// Stretches that are halved whatever their middles show, since a curve can cross its chord there.
constexpr int unconditional_halvings = 2;

/// The time of each decode step from 1 to `last`, from as few replays as its shape allows.
class StepTimes {
 public:
  StepTimes(int last, std::function<Elapsed(int)> replay_step) : replay_step_(std::move(replay_step)) {
    const Seconds rough_sum = (at(1).time + at(last).time) * (last / 2.0);
    negligible_ = rough_sum * tolerance;
    refine(1, last, unconditional_halvings);
  }

  /// Of the steps from 1 to `last`.
  Elapsed sum(int last) const {
    Elapsed total;
    total.add(samples_.at(1), last > 0 ? 1 : 0);
    for (auto left = samples_.begin(); left->first < last; ++left) {
      const auto right = std::next(left);
      const double steps = std::min(last, right->first) - left->first;
      const double toward_right = steps * (steps + 1) / 2 / (right->first - left->first);
      total.add(left->second, steps - toward_right);
      total.add(right->second, toward_right);
    }
    return total;
  }

 private:
  const Elapsed& at(int step) {
    if (!samples_.contains(step)) {
      samples_[step] = replay_step_(step);
    }
    return samples_[step];
  }

  void refine(int first, int last, int halvings_owed) {
    const int width = last - first;
    if (width < 2) {
      return;
    }
    const int middle = first + width / 2;
    const double on_chord =
        std::lerp(at(first).time.value, at(last).time.value, 1.0 * (middle - first) / width);
    if (halvings_owed > 1 || std::abs(at(middle).time.value - on_chord) * width / 2 > negligible_.value) {
      refine(first, middle, halvings_owed - 1);
      refine(middle, last, halvings_owed - 1);
    }
  }

  std::function<Elapsed(int)> replay_step_;
  std::map<int, Elapsed> samples_;
  Seconds negligible_;
};

}  // namespace

void Elapsed::add(const Elapsed& other, double weight) {
  time += other.time * weight;
  for (size_t purpose = 0; purpose < breakdown.busy.size(); ++purpose) {
    breakdown.busy[purpose] += other.breakdown.busy[purpose] * weight;
  }
  breakdown.bubble += other.breakdown.bubble * weight;
  breakdown.wait += other.breakdown.wait * weight;
}

Generation Generator::generate(const workloads::Requests& requests) const {
  Generation generation;
  generation.prefill =
      replay({workloads::prefill_passes(requests, serving_.inference.prefill_tokens, serving_.plan.pp)});

  // Prefill yields each sequence's first token.
  std::map<int, int> sequences_with_steps;
  for (const workloads::Request& request : requests) {
    ++sequences_with_steps[request.output_tokens - 1];
  }
  if (const int last = sequences_with_steps.rbegin()->first; last > 0) {
    const StepTimes times(last, [&](int step) { return decode_step(requests, step); });
    generation.decode = times.sum(last);
    for (const auto& [steps, sequences] : sequences_with_steps) {
      generation.sequences_decoding += times.sum(steps).time * sequences;
    }
  }
  return generation;
}

Elapsed Generator::decode_step(const workloads::Requests& requests, int step) const {
  const workloads::Round round =
      workloads::decode_passes(requests, step, serving_.plan.pp, serving_.model.window);
  if (round.size() == 1) {
    return replay({round});
  }
  // Passes in flight overlap from one step into the next, so a step is what further rounds add to the first.
  // That difference cancels the overhead which a replay pays once.
  Elapsed steady;
  steady.add(replay({round, round, round}), 0.5);
  steady.add(replay({round}), -0.5);
  const Seconds overhead = platforms::tuning_for(machine_.software, machine_.cluster.gpu).step_overhead;
  steady.time += overhead;
  steady.breakdown[workloads::Purpose::Compute] += overhead;
  return steady;
}

Elapsed Generator::replay(const std::vector<workloads::Round>& rounds) const {
  const workloads::Trace trace = workloads::serving_trace(serving_, rounds);
  const sim::Replay result = sim::replay(trace, machine_, options_);
  // The replay books a framework's overhead for each step with the optimizer, which inference lacks.
  sim::Breakdown breakdown = result.breakdown;
  breakdown[workloads::Purpose::Compute] += std::exchange(breakdown[workloads::Purpose::Optimizer], {});
  return {result.time, breakdown};
}

}  // namespace lockstep::analysis
