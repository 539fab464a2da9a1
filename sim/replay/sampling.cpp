#include "sim/replay/sampling.hpp"

#include <algorithm>
#include <map>

namespace lockstep::sim {
namespace {

constexpr double cycles_in_a_step = 20;
constexpr double share_of_window = 0.2;
/// A pair is frequent if it makes so many sends in a step, and if so many would fit in a window.
constexpr size_t fewest_in_a_step = 48;
constexpr double fewest_in_a_window = 32;
/// As `time_met` gives it.
constexpr double most_time_met = 0.05;

/// How often a program makes each exchange.
std::map<int, double> count_exchanges(const Program& program) {
  std::map<int, double> times;
  for (const Program::Stream& stream : program.streams) {
    for (const Program::Step& step : stream.steps) {
      if (step.port != Program::none && !step.receives) {
        ++times[step.exchange];
      }
    }
  }
  return times;
}

bool recurs_often(const ReplaySetup& setup, const Channel& channel, Seconds window) {
  const int rank = channel.ranks.front();
  const std::optional<int> port = setup.exchanges.of_rank(rank).find({channel.communicator});
  const auto is_short = [&](const AlgorithmTable::Entry& entry) {
    return entry.choice.estimate * fewest_in_a_window <= window;
  };
  return setup.trace.communicators[channel.communicator].pairs && port &&
         setup.program_of(rank).steps_on_port[*port] >= fewest_in_a_step &&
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
  std::vector<std::map<int, double>> made;
  std::ranges::transform(setup.programs, std::back_inserter(made), count_exchanges);
  std::vector<Busy> links(setup.channels.capacities.size());
  std::vector<double> volumes;
  for (size_t number = 0; const Channel& channel : setup.channels.all) {
    std::map<int, double>& times = made[setup.exchanges.program_of_rank[channel.ranks.front()]];
    volumes.assign(channel.patterns.size(), 0);
    for (const AlgorithmTable::Entry& entry : setup.channels.algorithms_of(channel).entries) {
      volumes[entry.pattern] += times[entry.exchange] * setup.exchanges.all[entry.exchange].bytes.value *
                                entry.choice.schedule.volume;
    }
    const bool frequent = is_frequent[classes.class_of[number++]];
    for (size_t index = 0; const Pattern& pattern : channel.patterns) {
      const Bytes flow{volumes[index++] * pattern.flow_per_byte};
      for (const Pattern::Use& use : pattern.uses) {
        const double share = flow * use.weight / setup.channels.capacities[use.link] / step;
        links[use.link].all += share;
        links[use.link].frequent += frequent ? share : 0;
        links[use.link].never_met += frequent ? share * share : 0;
      }
    }
  }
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
