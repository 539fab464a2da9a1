#include "sim/replay/rehearsal.hpp"

#include <algorithm>
#include <utility>

#include "sim/replay/crowds.hpp"
#include "sim/replay/job_runner.hpp"
#include "sim/replay/pricing.hpp"

namespace lockstep::sim {
namespace {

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

/// By link: whether several communicators cross it.
std::vector<bool> common_links(const Channels& channels) {
  std::vector<int> last_user(channels.capacities.size(), -1);
  std::vector<bool> is_common(last_user.size());
  for (const Channel& channel : channels.all) {
    for (const Pattern& pattern : channel.patterns) {
      for (const Pattern::Use& use : pattern.uses) {
        if (const int user = std::exchange(last_user[use.link], channel.communicator);
            user >= 0 && user != channel.communicator) {
          is_common[use.link] = true;
        }
      }
    }
  }
  return is_common;
}

}  // namespace

Rehearsal::Rehearsal(const ReplaySetup& setup, const Protocol& protocol)
    : setup_(setup), protocol_(protocol) {
  const std::vector<int>& programs = setup.exchanges.program_of_rank;
  folding_ = fold_by_membership(setup.trace, setup.channels, {programs.begin(), programs.end()});
  measure_extremes();
  lone_step_ = step_under([](int /*channel_class*/, const Extremes& extremes) {
    return Conditions{extremes.worst, extremes.alone};
  });
}

void Rehearsal::measure_extremes() {
  const Channels& channels = setup_.channels;
  for (const int channel : folding_.channels.first_member) {
    extremes_.emplace_back();
    for (const Pattern& pattern : channels.all[channel].patterns) {
      extremes_.back().push_back({pattern.wire, pattern.wire});
    }
  }
  const std::vector<bool> is_common = common_links(channels);
  for_each_crowd(channels, [&](int channel, size_t number, const std::vector<Seconds>& crowded) {
    const Pattern& pattern = channels.all[channel].patterns[number];
    Extremes& extremes = extremes_[folding_.channels.class_of[channel]][number];
    extremes.best = pattern.wire.nic < extremes.best.nic ? pattern.wire : extremes.best;
    extremes.worst = slower_of(extremes.worst, pattern.wire);
    for (const Pattern::Use& use : pattern.uses) {
      const Bytes bytes{use.weight * pattern.flow_per_byte};
      extremes.alone = std::max(extremes.alone, bytes / channels.capacities[use.link]);
      extremes.crowded = std::max(extremes.crowded, crowded[use.link]);
      extremes.can_meet = extremes.can_meet || pattern.wire.nic.value > 0 || is_common[use.link];
    }
  });
}

double Rehearsal::exposure() const {
  const Seconds step = step_under([&](int /*channel_class*/, const Extremes& extremes) {
    return Conditions{extremes.worst, extremes.alone, extremes.worst.nic.value > 0 ? lone_step_ : Seconds{}};
  });
  return step / lone_step_ - 1;
}

double Rehearsal::cost_of_delay(Seconds delay) const {
  const Seconds step = step_under([&](int /*channel_class*/, const Extremes& extremes) {
    return Conditions{extremes.worst, extremes.alone, extremes.can_meet ? delay : Seconds{}};
  });
  return step / lone_step_ - 1;
}

double Rehearsal::cost_of_bad_luck(const std::vector<bool>& is_chosen) const {
  std::vector<bool> is_varied(folding_.channels.classes());
  for (int channel = 0; const int channel_class : folding_.channels.class_of) {
    is_varied[channel_class] = is_chosen[channel++] || is_varied[channel_class];
  }
  const auto step = [&](bool has_luck) {
    return step_under([&](int channel_class, const Extremes& extremes) {
      return has_luck && is_varied[channel_class] ? Conditions{extremes.best}
                                                  : Conditions{extremes.worst, extremes.crowded};
    });
  };
  return step(false) / step(true) - 1;
}

Seconds Rehearsal::step_under(
    const std::function<Conditions(int channel_class, const Extremes&)>& conditions) const {
  Timetable table;
  for (int index = 0; index < folding_.channels.classes(); ++index) {
    const Channel& channel = setup_.channels.all[folding_.channels.first_member[index]];
    table.times.emplace_back();
    for (const AlgorithmTable::Entry& entry : setup_.channels.algorithms_of(channel).entries) {
      const Exchange& exchange = setup_.exchanges.all[entry.exchange];
      const auto [wire, tightest, most_delay] = conditions(index, extremes_[index][entry.pattern]);
      const Timing timing = timing_of(exchange, entry.choice, channel, wire, protocol_);
      const Seconds bytes =
          std::max(timing.streaming, tightest * exchange.bytes.value * entry.choice.schedule.volume);
      table.times.back().emplace_back(entry.exchange, timing.delay + bytes + std::min(bytes, most_delay));
    }
  }
  const ReplayOptions options;
  JobRunner runner(setup_, folding_, table, options, whole_of(setup_.trace));
  runner.start_step({});
  return runner.end();
}

}  // namespace lockstep::sim
