#include "sim/replay/sampling.hpp"

#include <algorithm>

#include "sim/replay/link_times.hpp"

namespace lockstep::sim {
namespace {

constexpr double cycles_in_a_step = 20;
constexpr double share_of_window = 0.2;
/// A pair is frequent if it makes so many sends in a step, and if so many would fit in a window.
constexpr size_t fewest_in_a_step = 48;
constexpr double fewest_in_a_window = 32;
/// As `time_met` gives it.
constexpr double most_time_met = 0.05;

bool recurs_often(const ReplaySetup& setup, const Channel& channel, Seconds window) {
  const auto is_short = [&](const AlgorithmTable::Entry& entry) {
    return entry.choice.estimate * fewest_in_a_window <= window;
  };
  return setup.is_pair(channel) && setup.transfers_on(channel) >= fewest_in_a_step &&
         std::ranges::all_of(setup.channels.algorithms_of(channel).entries, is_short);
}

/// The step is at least as long as any rank's kernels.
Seconds least_step(const ReplaySetup& setup) {
  Seconds longest;
  for (const Program& program : setup.programs) {
    Seconds kernels;
    std::ranges::for_each(program.streams.front().steps, [&](const auto& step) { kernels += step.duration; });
    longest = std::max(longest, kernels);
  }
  return longest;
}

/// The greatest share of the step for which a link would carry a frequent transfer along with another, if
/// they came at random.
double time_met(const ReplaySetup& setup, const Partition& classes, const std::vector<bool>& is_frequent,
                Seconds step) {
  struct Busy {
    double all = 0;
    double frequent = 0;
    /// The transfers of one channel run one at a time.
    double never_met = 0;
  };
  std::vector<Busy> links(setup.channels.capacities.size());
  for_each_link_time(setup, [&](int channel, size_t /*pattern*/, topology::LinkId link, Seconds busy) {
    const double share = busy / step;
    links[link].all += share;
    if (is_frequent[classes.class_of[channel]]) {
      links[link].frequent += share;
      links[link].never_met += share * share;
    }
  });
  double most = 0;
  for (const Busy& link : links) {
    most = std::max(most, link.frequent * link.all - link.never_met);
  }
  return most;
}

}  // namespace

std::optional<Sampling> plan_sampling(const ReplaySetup& setup, const Partition& channel_classes) {
  const Seconds step = least_step(setup);
  Sampling sampling{step / cycles_in_a_step, step / cycles_in_a_step * share_of_window};
  for (const int channel : channel_classes.first_member) {
    sampling.is_frequent.push_back(recurs_often(setup, setup.channels.all[channel], sampling.window));
  }
  if (step.value == 0 || std::ranges::count(sampling.is_frequent, true) == 0 ||
      time_met(setup, channel_classes, sampling.is_frequent, step) > most_time_met) {
    return std::nullopt;
  }
  return sampling;
}

}  // namespace lockstep::sim
