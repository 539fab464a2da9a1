#include "analysis/inference/batch_times.hpp"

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
/// Halvings that are made whatever the middle shows, since a curve can cross its chord there.
constexpr int unconditional_halvings = 1;

/// The decode steps from 1 to `last`, from as few replays as the shape of their times allows.
class DecodeSteps {
 public:
  DecodeSteps(int last, std::function<sim::Replay(int)> replay_step) : replay_step_(std::move(replay_step)) {
    const Sample first = sample(1);
    accumulate(total_, first.replay);
    if (last > 1) {
      const Sample end = sample(last);
      negligible_ = (first.replay.time + end.replay.time) * (last / 2.0) * tolerance;
      refine(first, end, unconditional_halvings);
    }
  }

  const sim::Replay& total() const { return total_; }

  /// Of the steps from 1 to `last`.
  Seconds time_until(int last) const {
    Seconds time = last > 0 ? times_.at(1) : Seconds{};
    for (auto left = times_.begin(); left->first < last; ++left) {
      const auto right = std::next(left);
      const double steps = std::min(last, right->first) - left->first;
      const Seconds slope = (right->second - left->second) / (right->first - left->first);
      time += left->second * steps + slope * (steps * (steps + 1) / 2);
    }
    return time;
  }

 private:
  struct Sample {
    int step = 0;
    sim::Replay replay;
  };

  Sample sample(int step) {
    Sample taken{step, replay_step_(step)};
    times_[step] = taken.replay.time;
    return taken;
  }

  /// Adds the steps after `first`, up to `last`.
  void refine(const Sample& first, const Sample& last, int halvings_owed) {
    const int width = last.step - first.step;
    if (width == 1) {
      add_line(first, last);
      return;
    }
    const Sample middle = sample(first.step + width / 2);
    const double on_chord =
        std::lerp(first.replay.time.value, last.replay.time.value, 1.0 * (middle.step - first.step) / width);
    if (halvings_owed > 0 || std::abs(middle.replay.time.value - on_chord) * width / 2 > negligible_.value) {
      refine(first, middle, halvings_owed - 1);
      refine(middle, last, halvings_owed - 1);
    } else {
      add_line(first, middle);
      add_line(middle, last);
    }
  }

  void add_line(const Sample& first, const Sample& last) {
    const int width = last.step - first.step;
    accumulate(total_, first.replay, (width - 1) / 2.0);
    accumulate(total_, last.replay, (width + 1) / 2.0);
  }

  std::function<sim::Replay(int)> replay_step_;
  std::map<int, Seconds> times_;
  sim::Replay total_;
  Seconds negligible_;
};

}  // namespace

void accumulate(sim::Replay& total, const sim::Replay& part, double weight) {
  total.time += part.time * weight;
  total.breakdown.add(part.breakdown, weight);
  // The part is empty if no answer has a second token.
  total.kernel_time_of_rank.resize(
      std::max(total.kernel_time_of_rank.size(), part.kernel_time_of_rank.size()));
  for (size_t rank = 0; rank < part.kernel_time_of_rank.size(); ++rank) {
    total.kernel_time_of_rank[rank] += part.kernel_time_of_rank[rank] * weight;
  }
  total.links.resize(std::max(total.links.size(), part.links.size()));
  for (size_t link = 0; link < part.links.size(); ++link) {
    total.links[link].bytes += part.links[link].bytes * weight;
    total.links[link].peak = std::max(total.links[link].peak, part.links[link].peak);
  }
  total.algorithm_uses.insert(part.algorithm_uses.begin(), part.algorithm_uses.end());
  total.classes = std::max(total.classes, part.classes);
  total.approximate = total.approximate || part.approximate;
  total.rough = total.rough || part.rough;
}

BatchTimes BatchTimer::times_of(const workloads::Requests& requests) const {
  BatchTimes times;
  times.prefill =
      replay({workloads::prefill_passes(requests, serving_.inference.prefill_tokens, serving_.plan.pp)});

  // Prefill yields each sequence's first token.
  std::map<int, int> sequences_with_steps;
  for (const workloads::Request& request : requests) {
    ++sequences_with_steps[request.output_tokens - 1];
  }
  if (const int last = sequences_with_steps.rbegin()->first; last > 0) {
    const DecodeSteps decoded(last, [&](int step) { return decode_step(requests, step); });
    times.decode = decoded.total();
    for (const auto& [steps, sequences] : sequences_with_steps) {
      times.sequences_decoding += decoded.time_until(steps) * sequences;
    }
  }
  return times;
}

sim::Replay BatchTimer::decode_step(const workloads::Requests& requests, int step) const {
  const workloads::Round round =
      workloads::decode_passes(requests, step, serving_.plan.pp, serving_.model.window);
  if (round.size() == 1) {
    return replay({round});
  }
  // Passes in flight overlap from one step into the next, so a step is what further rounds add to the first.
  sim::Replay steady;
  accumulate(steady, replay({round, round, round}), 0.5);
  accumulate(steady, replay({round}), -0.5);
  return steady;
}

sim::Replay BatchTimer::replay(const std::vector<workloads::Round>& rounds) const {
  return sim::replay(workloads::serving_trace(serving_, rounds), machine_, options_);
}

}  // namespace lockstep::analysis
