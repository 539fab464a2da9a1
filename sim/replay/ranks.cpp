#include "sim/replay/ranks.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "sim/replay/deadlocks.hpp"
#include "sim/replay/recording.hpp"
#include "sim/replay/signals.hpp"

namespace lockstep::sim {

namespace {

using workloads::Purpose;
constexpr int none = Program::none;

/// The end of a step, with what is needed to explain the main stream's wait for it.
struct Completion {
  Seconds end;
  /// For how long before `end` the rank's side streams were at work on it, rather than waiting for peers.
  Seconds busy;
  Purpose purpose{};
  bool crosses_sites = false;
};

/// One stream of one replayed rank.
struct Lane {
  const Program::Step* step = nullptr;
  const Program::Step* end_of_steps = nullptr;
  /// Of its last step; or, while it is in a channel, of whatever made it ready.
  Completion last;
  int rank_class = 0;
  bool is_main = false;
  bool in_channel = false;
  /// The lanes that wait for one signal, or in one channel, form a list.
  int next_waiting = none;
  std::vector<StepTimes>* recording = nullptr;
};

/// The factors on the kernels of one load, over the members of a class.
struct Scale {
  /// The class runs at this one.
  double slowest = 0;
  /// By how much the members' own are lower, on average.
  double slack = 0;
};

struct RankClass {
  int rank = 0;
  const Program* program = nullptr;
  int first_lane = 0;
  Signals signals;
  /// The class of channels behind each port.
  std::vector<int> channels;
  /// Indexed as Program::kernel_time.
  std::vector<Scale> scales;
  Breakdown breakdown;
};

/// A class of channels, gathering its members for the next transfer.
struct Meeting {
  int expected = 0;
  bool crosses_sites = false;
  int arrived = 0;
  int first_waiting = none;
  Seconds start;
};

Seconds& idle_time(Breakdown& breakdown, Purpose awaited) {
  return awaited == Purpose::Pp ? breakdown.bubble : breakdown.wait;
}

/// Charges the main stream's wait from `from` until a completion on another stream.
void charge_gap(Breakdown& breakdown, Seconds from, const Completion& awaited) {
  // Anything shorter is the rounding of times that are equal.
  constexpr Seconds resolution{1e-11};
  const Seconds gap = awaited.end - from;
  const Seconds exposed = gap < awaited.busy + resolution ? gap : awaited.busy;
  breakdown[awaited.purpose] += exposed;
  breakdown.between_sites += awaited.crosses_sites ? exposed : Seconds{};
  idle_time(breakdown, awaited.purpose) += gap - exposed;
}

class Runner {
 public:
  Runner(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network,
         const ReplayOptions& options)
      : setup_(setup),
        folding_(folding),
        network_(network),
        options_(options),
        log_(setup.channels, folding.channels, options.recorded_transfers) {
    for (const int rank : folding.ranks.first_member) {
      add_rank(rank);
    }
    measure_scales();
    count_meetings();
    for (const int rank : options.recorded_ranks) {
      const RankClass& state = ranks_[folding.ranks.class_of[rank]];
      for (int stream = 0; stream < std::ssize(state.program->streams); ++stream) {
        lanes_[state.first_lane + stream].recording = &recordings_[state.first_lane + stream];
      }
    }
  }

  Replay run() {
    advance_ready_lanes();
    network_.run([this](int channel, Seconds end) {
      end_transfer(channel, end);
      advance_ready_lanes();
    });
    require_finished();
    Replay replay = result();
    log_.move_to(replay);
    return replay;
  }

 private:
  void add_rank(int rank) {
    const Program& program = setup_.program_of(rank);
    RankClass state{rank, &program, static_cast<int>(lanes_.size()), Signals(program, signal_pool_)};
    for (const int channel : setup_.channels.of_rank(rank)) {
      state.channels.push_back(folding_.channels.class_of[channel]);
    }
    state.scales.resize(program.kernel_time.size());
    for (const Program::Stream& stream : program.streams) {
      ready_.push_back(static_cast<int>(lanes_.size()));
      lanes_.push_back({.step = stream.steps.data(),
                        .end_of_steps = stream.steps.data() + stream.steps.size(),
                        .rank_class = static_cast<int>(ranks_.size()),
                        .is_main = &stream == &program.streams.front()});
      all_steps_ += stream.steps.size();
    }
    ranks_.push_back(std::move(state));
  }

  void measure_scales() {
    const Partition& paces = folding_.paces ? *folding_.paces : folding_.ranks;
    for (int load = none; load < std::ssize(setup_.trace.loads); ++load) {
      std::vector<double> slowest(paces.classes());
      for (int rank = 0; rank < setup_.trace.ranks(); ++rank) {
        slowest[paces.class_of[rank]] = std::max(slowest[paces.class_of[rank]], setup_.scale(rank, load));
      }
      for (int rank = 0; rank < setup_.trace.ranks(); ++rank) {
        const int index = folding_.ranks.class_of[rank];
        Scale& scale = ranks_[index].scales[load + 1];
        scale.slowest = slowest[paces.class_of[rank]];
        scale.slack += (scale.slowest - setup_.scale(rank, load)) / folding_.ranks.size[index];
      }
    }
  }

  /// One class may be at both ends of a pair. A member that never uses its group is waited for all the same.
  void count_meetings() {
    meetings_.resize(folding_.channels.classes());
    for (const RankClass& rank : ranks_) {
      for (const int channel : rank.channels) {
        ++meetings_[channel].expected;
      }
    }
    for (int index = 0; index < std::ssize(meetings_); ++index) {
      const int channel = folding_.channels.first_member[index];
      const std::span<const int> members = setup_.channels.all[channel].ranks;
      const auto uses = [&](int rank) {
        return std::ranges::count(setup_.channels.of_rank(rank), channel) > 0;
      };
      meetings_[index].expected += std::ranges::all_of(members, uses) ? 0 : 1;
      meetings_[index].crosses_sites =
          std::ranges::any_of(setup_.channels.all[channel].patterns,
                              [](const Pattern& pattern) { return pattern.wire.long_link.value > 0; });
    }
  }

  void advance_ready_lanes() {
    while (!ready_.empty()) {
      const int lane = ready_.back();
      ready_.pop_back();
      advance(lane);
    }
  }

  void advance(int index) {
    Lane& lane = lanes_[index];
    RankClass& rank = ranks_[lane.rank_class];
    while (lane.step != lane.end_of_steps && await_signals(index, rank)) {
      const Seconds start = lane.last.end;
      if (lane.step->port == none) {
        end_step(lane, start, start + lane.step->duration * rank.scales[lane.step->load + 1].slowest);
      } else if (!transfer(index, rank.channels[lane.step->port])) {
        return;
      }
    }
  }

  /// Moves the lane's time on to the last of its step's signals, or else queues it for one that is missing.
  bool await_signals(int index, RankClass& rank) {
    Lane& lane = lanes_[index];
    Completion latest = lane.last;
    for (int wait = lane.step->first_wait; wait < lane.step->end_wait; ++wait) {
      Signal& signal = rank.signals[rank.program->waits[wait]];
      if (signal.end == Signal::not_yet) {
        lane.next_waiting = std::exchange(signal.first_waiting, index);
        return false;
      }
      if (signal.end > latest.end) {
        latest = {signal.end, signal.busy, signal.purpose, signal.crosses_sites};
      }
    }
    for (int wait = lane.step->first_wait; wait < lane.step->end_wait; ++wait) {
      rank.signals.end_wait(rank.program->waits[wait]);
    }
    if (lane.is_main && latest.end > lane.last.end) {
      charge_gap(rank.breakdown, lane.last.end, latest);
    }
    lane.last = latest;
    return true;
  }

  /// Returns whether the lane can go straight on, which it can if it has no one to meet or to contend with.
  bool transfer(int index, int channel) {
    Lane& lane = lanes_[index];
    if (meetings_[channel].expected > 1) {
      arrive(index, channel);
      return false;
    }
    const Seconds start = lane.last.end;
    const std::optional<Seconds> end = network_.transfer(channel, lane.step->exchange, start);
    if (end) {
      log_.add(channel, lane.step->operation, start, *end);
      end_communication(lane, start, *end, meetings_[channel].crosses_sites);
    } else {
      join(index, meetings_[channel]);
    }
    return end.has_value();
  }

  void join(int index, Meeting& meeting) {
    Lane& lane = lanes_[index];
    lane.in_channel = true;
    lane.next_waiting = std::exchange(meeting.first_waiting, index);
    meeting.start = std::max(meeting.start, lane.last.end);
  }

  void arrive(int index, int channel) {
    Lane& lane = lanes_[index];
    Meeting& meeting = meetings_[channel];
    if (meeting.first_waiting != none &&
        lanes_[meeting.first_waiting].step->exchange != lane.step->exchange) {
      refuse_mismatch(setup_, arrival_of(lanes_[meeting.first_waiting]), arrival_of(lane));
    }
    join(index, meeting);
    if (++meeting.arrived == meeting.expected) {
      if (const std::optional<Seconds> end = network_.transfer(channel, lane.step->exchange, meeting.start)) {
        end_transfer(channel, *end);
      }
    }
  }

  void end_transfer(int channel, Seconds end) {
    Meeting& meeting = meetings_[channel];
    const Seconds start = meeting.start;
    const Lane& latest = lanes_[meeting.first_waiting];
    log_.add(channel, (latest.step->receives ? lanes_[latest.next_waiting] : latest).step->operation, start,
             end);
    for (int index = meeting.first_waiting; index != none; index = lanes_[index].next_waiting) {
      lanes_[index].in_channel = false;
      end_communication(lanes_[index], start, end, meeting.crosses_sites);
      ready_.push_back(index);
    }
    meeting = {.expected = meeting.expected, .crosses_sites = meeting.crosses_sites};
  }

  void end_communication(Lane& lane, Seconds start, Seconds end, bool crosses_sites) {
    if (lane.is_main) {
      Breakdown& breakdown = ranks_[lane.rank_class].breakdown;
      idle_time(breakdown, lane.step->purpose) += start - lane.last.end;
      breakdown[lane.step->purpose] += end - start;
      breakdown.between_sites += crosses_sites ? end - start : Seconds{};
    }
    end_step(lane, start, end, crosses_sites);
  }

  void end_step(Lane& lane, Seconds start, Seconds end, bool crosses_sites = false) {
    if (lane.recording != nullptr) {
      lane.recording->push_back({lane.last.end, start, end});
    }
    const Program::Step& step = *lane.step++;
    // Earlier transfers count as part of this one, as the buckets of one reduction do, unless the rank then
    // sat waiting for a peer's data: a receive stands alone.
    const bool continues = !lane.is_main && !step.receives;
    const Seconds earlier = continues ? lane.last.busy : Seconds{};
    const bool is_mark = step.port == none && end <= start;
    const Purpose purpose = is_mark ? lane.last.purpose : step.purpose;
    lane.last = {end, lane.is_main ? Seconds{} : earlier + (end - start), purpose,
                 is_mark ? lane.last.crosses_sites : crosses_sites};
    if (step.signal != none) {
      Signal& signal = ranks_[lane.rank_class].signals[step.signal];
      for (int index = signal.first_waiting; index != none; index = lanes_[index].next_waiting) {
        ready_.push_back(index);
      }
      signal = {end, lane.last.busy, purpose, lane.last.crosses_sites};
    }
    constexpr size_t steps_per_report = 1 << 16;
    if (++steps_done_ % steps_per_report == 0 && options_.progress) {
      options_.progress(static_cast<double>(steps_done_) / static_cast<double>(all_steps_));
    }
  }

  Arrival arrival_of(const Lane& lane) const { return {ranks_[lane.rank_class].rank, lane.step}; }

  /// SimGrid ends a deadlock as it ends anything else. Every stuck lane leads to one that is in a channel.
  void require_finished() const {
    std::vector<Arrival> waiting;
    for (const Lane& lane : lanes_) {
      if (lane.in_channel) {
        waiting.push_back(arrival_of(lane));
      }
    }
    if (!waiting.empty()) {
      report_deadlock(setup_, folding_, waiting);
    }
  }

  /// Adds the rank's kernels, and its time from the main stream's end to the step's.
  Breakdown final_breakdown(const RankClass& rank, Seconds step_end) const {
    Breakdown breakdown = rank.breakdown;
    for (size_t load = 0; load < rank.scales.size(); ++load) {
      const Program::KernelTime& kernels = rank.program->kernel_time[load];
      const auto [slowest, slack] = rank.scales[load];
      for (size_t purpose = 0; purpose < breakdown.busy.size(); ++purpose) {
        breakdown.busy[purpose] += kernels.on_main_stream[purpose] * (slowest - slack);
        breakdown.wait += kernels.on_main_stream[purpose] * slack;
      }
      breakdown.wait_for_slowest += kernels.waiting_for_slowest * (slowest - slack);
      breakdown.wait += kernels.waiting_for_slowest * slack;
      breakdown.wait_for_host += kernels.waiting_for_host * (slowest - slack);
    }
    breakdown.wait += breakdown.wait_for_slowest;
    const std::span<const Lane> lanes =
        std::span(lanes_).subspan(rank.first_lane, rank.program->streams.size());
    const auto earlier = [](const Lane& a, const Lane& b) { return a.last.end < b.last.end; };
    const Completion& last = std::max_element(lanes.begin(), lanes.end(), earlier)->last;
    charge_gap(breakdown, lanes.front().last.end, last);
    (rank.program->in_pipeline ? breakdown.bubble : breakdown.wait) += step_end - last.end;
    return breakdown;
  }

  Replay result() const {
    Replay replay{.classes = folding_.ranks.classes()};
    std::vector<Seconds> end_of_class(replay.classes);
    for (const Lane& lane : lanes_) {
      replay.time = std::max(replay.time, lane.last.end);
      end_of_class[lane.rank_class] = std::max(end_of_class[lane.rank_class], lane.last.end);
    }
    for (int index = 0; index < replay.classes; ++index) {
      const Breakdown own = final_breakdown(ranks_[index], replay.time);
      const double share = static_cast<double>(folding_.ranks.size[index]) / setup_.trace.ranks();
      replay.breakdown.add(own, share);
    }
    for (int rank = 0; rank < setup_.trace.ranks(); ++rank) {
      replay.end_of_rank.push_back(end_of_class[folding_.ranks.class_of[rank]]);
      Seconds& time = replay.kernel_time_of_rank.emplace_back();
      for (int load = none; load < std::ssize(setup_.trace.loads); ++load) {
        time += setup_.program_of(rank).kernel_time[load + 1].on_all_streams * setup_.scale(rank, load);
      }
    }
    for (const int rank : options_.recorded_ranks) {
      const RankClass& state = ranks_[folding_.ranks.class_of[rank]];
      for (int stream = 0; stream < std::ssize(state.program->streams); ++stream) {
        add_spans(setup_, rank, state.program->streams[stream], recordings_.at(state.first_lane + stream),
                  replay.spans);
      }
    }
    return replay;
  }

  const ReplaySetup& setup_;
  const Folding& folding_;
  FoldedNetwork& network_;
  const ReplayOptions& options_;
  TransferLog log_;

  Signals::Pool signal_pool_;
  std::vector<RankClass> ranks_;
  std::vector<Lane> lanes_;
  std::vector<Meeting> meetings_;
  /// Lanes that may be able to go on, in any order.
  std::vector<int> ready_;
  /// By lane.
  std::map<int, std::vector<StepTimes>> recordings_;
  size_t all_steps_ = 0;
  size_t steps_done_ = 0;
};

}  // namespace

Replay run_ranks(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network,
                 const ReplayOptions& options) {
  return Runner(setup, folding, network, options).run();
}

}  // namespace lockstep::sim
