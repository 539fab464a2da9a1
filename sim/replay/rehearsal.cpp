#include "sim/replay/rehearsal.hpp"

#include <algorithm>
#include <utility>

#include "sim/replay/crowds.hpp"
#include "sim/replay/job_runner.hpp"
#include "sim/replay/joint_patterns.hpp"
#include "sim/replay/pricing.hpp"

namespace lockstep::sim {
namespace {

/// If every question is asked. Most jobs are settled sooner.
constexpr size_t most_rehearsals = 11;

class Timetable final : public Carrier {
 public:
  std::optional<Seconds> transfer(int flow, int exchange, Seconds start) override {
    return start + std::ranges::lower_bound(times[flow], exchange, {}, &Entry::first)->second;
  }
  std::vector<std::pair<int, Seconds>> undisturbed_times(int /*flow*/) const override { return {}; }
  void count(int /*flow*/, int /*exchange*/, double /*times*/) override {}

  using Entry = std::pair<int, Seconds>;
  /// By flow, sorted by exchange.
  std::vector<std::vector<Entry>> times;
};

/// The most by which any of the steps has grown, as a share.
double growth(std::span<const Seconds> before, std::span<const Seconds> after) {
  double most = 0;
  for (size_t job = 0; job < before.size(); ++job) {
    most = std::max(most, before[job].value > 0 ? after[job] / before[job] - 1 : 0);
  }
  return most;
}

/// By program: the most by which a GPU is slower than another of its gang, as a factor.
std::vector<double> widest_spreads(const ReplaySetup& setup, const Partition& gangs) {
  std::vector<double> spreads(setup.programs.size(), 1);
  for (const std::vector<int>& members : members_of(gangs)) {
    const auto [fastest, slowest] =
        std::ranges::minmax(members, {}, [&](int rank) { return setup.slowdown_of_rank[rank]; });
    double& widest = spreads[setup.exchanges.program_of_rank[slowest]];
    widest = std::max(widest, setup.slowdown_of_rank[slowest] / setup.slowdown_of_rank[fastest]);
  }
  return spreads;
}

/// The time on a pattern's tightest link, for each byte of volume.
Seconds tightest_time(const Pattern& pattern, const Channels& channels) {
  Seconds longest;
  for (const Pattern::Use& use : pattern.uses) {
    longest = std::max(longest, Bytes{use.weight * pattern.flow_per_byte} / channels.capacities[use.link]);
  }
  return longest;
}

/// By class of `kinds`: the most by which the channels between the same gangs slow one of their own, as a
/// factor.
std::vector<double> crowding_by_gang(const Channels& channels, const Partition& between_gangs,
                                     const Partition& kinds) {
  std::vector<double> most(kinds.classes(), 1);
  JointPatterns joint(channels);
  for (const std::vector<int>& members : members_of(between_gangs)) {
    for (size_t number = 0; number < channels.all[members.front()].patterns.size(); ++number) {
      const Seconds together = tightest_time(joint.of(members, number), channels);
      for (const int member : members) {
        if (const Seconds alone = tightest_time(channels.all[member].patterns[number], channels);
            alone.value > 0) {
          most[kinds.class_of[member]] = std::max(most[kinds.class_of[member]], together / alone);
        }
      }
    }
  }
  return most;
}

}  // namespace

Rehearsal::Rehearsal(const ReplaySetup& setup, std::span<const JobTraffic> jobs, const Progress& progress)
    : setup_(setup), jobs_(jobs), rehearsed_(progress, most_rehearsals * jobs.size()) {
  const std::vector<int>& programs = setup.exchanges.program_of_rank;
  folding_ = fold_by_membership(setup.trace, setup.channels, {programs.begin(), programs.end()});
  measure_extremes();
  const auto steps = [&](double slowdown) {
    return steps_under([&](int /*channel*/, const Extremes& extremes) {
      return Conditions{extremes.worst, extremes.alone, extremes.worst.nic.value > 0 ? slowdown : 1};
    });
  };
  lone_steps_ = steps(1);
  exposure_ = growth(lone_steps_, steps(2));
}

void Rehearsal::measure_extremes() {
  const Channels& channels = setup_.channels;
  for (const int channel : folding_.channels.first_member) {
    extremes_.emplace_back();
    for (const Pattern& pattern : channels.all[channel].patterns) {
      extremes_.back().push_back({pattern.wire, pattern.wire});
    }
  }
  for_each_crowd(channels, [&](int channel, size_t number, const std::vector<Seconds>& crowded) {
    const Pattern& pattern = channels.all[channel].patterns[number];
    Extremes& extremes = extremes_[folding_.channels.class_of[channel]][number];
    extremes.best = pattern.wire.nic < extremes.best.nic ? pattern.wire : extremes.best;
    extremes.worst = slower_of(extremes.worst, pattern.wire);
    extremes.alone = std::max(extremes.alone, tightest_time(pattern, channels));
    for (const Pattern::Use& use : pattern.uses) {
      extremes.crowded = std::max(extremes.crowded, crowded[use.link]);
    }
  });
}

double Rehearsal::cost_of_crowding() const {
  return growth(lone_steps_, crowded_steps());
}

Rehearsal::BadLuck Rehearsal::cost_of_bad_luck(const Partition& channels,
                                               const std::vector<bool>& is_chosen) const {
  if (std::ranges::count(is_chosen, true) == 0) {
    return {};
  }
  const std::vector<int>& class_of = folding_.channels.class_of;
  std::vector<bool> is_varied(folding_.channels.classes());
  for (size_t channel = 0; channel < class_of.size(); ++channel) {
    is_varied[class_of[channel]] = is_chosen[channels.class_of[channel]] || is_varied[class_of[channel]];
  }
  const std::vector<Seconds> unlucky = crowded_steps();
  const auto cost_for = [&](bool pairs) {
    const auto lucky = [&](int channel, const Extremes& extremes) {
      return setup_.is_pair(setup_.channels.all[channel]) == pairs && is_varied[class_of[channel]]
                 ? Conditions{extremes.best}
                 : Conditions{extremes.worst, extremes.crowded};
    };
    return growth(steps_under(lucky), unlucky);
  };
  return {cost_for(false), cost_for(true)};
}

double Rehearsal::cost_of_stagger(const Folding& gangs) const {
  const std::vector<double> spreads = widest_spreads(setup_, gangs.ranks);
  if (std::ranges::max(spreads) == 1) {
    return 0;
  }
  // The first rank of each program plays the slow one.
  const auto is_slow = [&](int rank) { return setup_.exchanges.of_rank(rank).first_rank == rank; };
  ReplaySetup setup = setup_;
  std::vector<std::uint64_t> colours;
  for (int rank = 0; rank < setup.trace.ranks(); ++rank) {
    const int program = setup.exchanges.program_of_rank[rank];
    colours.push_back(2 * program + (is_slow(rank) ? 1 : 0));
    setup.slowdown_of_rank[rank] = is_slow(rank) ? spreads[program] : 1;
  }
  const Folding folding = fold_by_membership(setup.trace, setup.channels, std::move(colours));
  const auto comes_last = [&](std::span<const int> ranks) {
    const std::vector<int>& gang_of = gangs.ranks.class_of;
    const auto is_outsider = [&](int rank) { return gang_of[rank] != gang_of[ranks.front()]; };
    return std::ranges::any_of(ranks, is_slow) && std::ranges::any_of(ranks, is_outsider);
  };
  const std::vector<double> crowding = crowding_by_gang(setup.channels, gangs.channels, folding_.channels);
  const auto steps = [&](bool others_go_ahead) {
    const auto assumption = [&](int channel, const Extremes& extremes) {
      return others_go_ahead && comes_last(setup.channels.all[channel].ranks)
                 ? Conditions{extremes.best, extremes.crowded / crowding[folding_.channels.class_of[channel]]}
                 : Conditions{extremes.worst, extremes.crowded};
    };
    return steps_under(assumption, setup, folding);
  };
  return growth(steps(true), steps(false));
}

std::vector<Seconds> Rehearsal::crowded_steps() const {
  return steps_under([](int /*channel*/, const Extremes& extremes) {
    return Conditions{extremes.worst, extremes.crowded};
  });
}

std::vector<Seconds> Rehearsal::steps_under(const Assumption& assumption, const ReplaySetup& setup,
                                            const Folding& folding) const {
  Timetable table;
  for (const int index : folding.channels.first_member) {
    const Channel& channel = setup.channels.all[index];
    const AlgorithmTable& algorithms = setup.channels.algorithms_of(channel);
    table.times.emplace_back();
    for (const AlgorithmTable::Entry& entry : algorithms.entries) {
      const Exchange& exchange = setup.exchanges.all[entry.exchange];
      const auto [wire, tightest, slowdown] =
          assumption(index, extremes_[folding_.channels.class_of[index]][entry.pattern]);
      const Timing timing = timing_of(exchange, entry.choice, channel, wire, jobs_[algorithms.job].protocol);
      const Seconds bytes =
          std::max(timing.streaming, tightest * exchange.bytes.value * entry.choice.schedule.volume);
      table.times.back().emplace_back(entry.exchange, timing.delay + bytes * slowdown);
    }
  }
  std::vector<Seconds> steps;
  for (size_t job = 0; job < jobs_.size(); ++job) {
    const int first = jobs_[job].first_rank;
    const int end = job + 1 < jobs_.size() ? jobs_[job + 1].first_rank : setup.trace.ranks();
    const ReplayOptions options{.progress = rehearsed_.next()};
    JobRunner runner(setup, folding, table, options, {.first_rank = first, .ranks = end - first});
    runner.start_step({});
    steps.push_back(runner.end());
    rehearsed_.add();
  }
  return steps;
}

}  // namespace lockstep::sim
