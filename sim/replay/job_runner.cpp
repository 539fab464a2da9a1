#include "sim/replay/job_runner.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::sim {

using workloads::Purpose;

JobRunner::JobRunner(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network,
                     const ReplayOptions& options, const workloads::TracePart& job)
    : setup_(setup),
      folding_(folding),
      network_(network),
      options_(options),
      first_rank_(job.first_rank),
      end_rank_(job.first_rank + job.ranks),
      // Classes are numbered by their first members, and none reaches into another job.
      first_class_(folding.ranks.class_of[first_rank_]),
      log_(setup.channels, folding.channels, options.recorded_transfers) {
  for (const int rank : folding.ranks.first_member) {
    if (owns(rank)) {
      add_rank(rank);
    }
  }
  measure_scales();
  count_meetings();
  for (const int rank : options.recorded_ranks) {
    for (int stream = 0; owns(rank) && stream < std::ssize(setup.program_of(rank).streams); ++stream) {
      const int lane = ranks_[class_of(rank)].first_lane + stream;
      lanes_[lane].recording = &recordings_[lane];
    }
  }
  std::ranges::for_each(ranks_, [&](RankClass& rank) { abridge_main_stream(rank); });
}

Replay JobRunner::run() {
  start_step({});
  network_.run([this](int channel, Seconds end) { end_transfer(channel, end); });
  require_finished();
  Replay replay = result();
  log_.move_to(replay);
  return replay;
}

void JobRunner::start_step(Seconds time) {
  if (!has_finished()) {
    signal_pool_ = {};
    for (Meeting& meeting : meetings_) {
      meeting = {.expected = meeting.expected, .crosses_sites = meeting.crosses_sites};
    }
  }
  std::ranges::for_each(ranks_, [&](RankClass& rank) { start_lanes(rank, time); });
  for (auto& [lane, times] : recordings_) {
    times.clear();
  }
  steps_done_ = 0;
  advance_ready_lanes();
}

void JobRunner::end_transfer(int channel, Seconds end) {
  release_lanes(channel, end);
  advance_ready_lanes();
}

void JobRunner::add_rank(int rank) {
  const Program& program = setup_.program_of(rank);
  RankClass state{rank, &program, static_cast<int>(lanes_.size())};
  for (const int channel : setup_.channels.of_rank(rank)) {
    state.channels.push_back(folding_.channels.class_of[channel]);
  }
  state.scales.resize(program.kernel_time.size());
  for (const Program::Stream& stream : program.streams) {
    lanes_.push_back({.end_of_steps = stream.steps.data() + stream.steps.size(),
                      .rank_class = static_cast<int>(ranks_.size()),
                      .is_main = &stream == &program.streams.front()});
    all_steps_ += stream.steps.size();
  }
  ranks_.push_back(std::move(state));
}

void JobRunner::measure_scales() {
  const Partition& paces = folding_.paces ? *folding_.paces : folding_.ranks;
  for (int load = none; load < std::ssize(setup_.trace.loads); ++load) {
    std::vector<double> slowest(paces.classes());
    for (int rank = first_rank_; rank < end_rank_; ++rank) {
      slowest[paces.class_of[rank]] = std::max(slowest[paces.class_of[rank]], setup_.scale(rank, load));
    }
    for (int rank = first_rank_; rank < end_rank_; ++rank) {
      Scale& scale = ranks_[class_of(rank)].scales[load + 1];
      scale.slowest = slowest[paces.class_of[rank]];
      scale.slack +=
          (scale.slowest - setup_.scale(rank, load)) / folding_.ranks.size[folding_.ranks.class_of[rank]];
    }
  }
}

void JobRunner::count_meetings() {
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

void JobRunner::abridge_main_stream(RankClass& rank) {
  Lane& lane = lanes_[rank.first_lane];
  if (lane.recording != nullptr || options_.recorded_transfers > 0) {
    return;
  }
  LoneTimes times;
  for (int port = 0; port < std::ssize(rank.channels); ++port) {
    if (const int channel = rank.channels[port]; meetings_[channel].expected == 1) {
      for (const auto& [exchange, time] : network_.undisturbed_times(channel)) {
        times[{port, exchange}] = time;
      }
    }
  }
  if (times.empty()) {
    return;
  }
  const auto [known, is_new] = abridged_.try_emplace({setup_.exchanges.program_of_rank[rank.rank], times});
  if (is_new) {
    known->second = abridge(*rank.program, times);
  }
  rank.abridged = &known->second;
  lane.end_of_steps = rank.abridged->steps.data() + rank.abridged->steps.size();
  all_steps_ -= rank.program->streams.front().steps.size() - rank.abridged->steps.size();
}

void JobRunner::start_lanes(RankClass& rank, Seconds time) {
  rank.signals = Signals(*rank.program, signal_pool_);
  rank.breakdown = {};
  for (int index = rank.first_lane; const Program::Stream& stream : rank.program->streams) {
    lanes_[index].step = stream.steps.data();
    lanes_[index].last = {time};
    lanes_[index].in_channel = false;
    ready_.push_back(index++);
  }
  if (rank.abridged != nullptr) {
    lanes_[rank.first_lane].step = rank.abridged->steps.data();
    rank.breakdown = rank.abridged->breakdown;
    for (const auto& [made, times] : rank.abridged->transfers) {
      network_.count(rank.channels[made.first], made.second, times);
    }
  }
}

void JobRunner::advance_ready_lanes() {
  while (!ready_.empty()) {
    const int lane = ready_.back();
    ready_.pop_back();
    advance(lane);
  }
}

void JobRunner::advance(int index) {
  Lane& lane = lanes_[index];
  RankClass& rank = ranks_[lane.rank_class];
  while (lane.step != lane.end_of_steps && await_signals(index, rank)) {
    const Seconds start = lane.last.end;
    if (lane.step->port == none) {
      const Seconds kernels = lane.step->duration * rank.scales[lane.step->load + 1].slowest;
      end_step(lane, start, start + kernels + lane.step->transfers);
    } else if (!transfer(index, rank.channels[lane.step->port])) {
      return;
    }
  }
}

bool JobRunner::await_signals(int index, RankClass& rank) {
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

bool JobRunner::transfer(int index, int channel) {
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

void JobRunner::join(int index, Meeting& meeting) {
  Lane& lane = lanes_[index];
  lane.in_channel = true;
  lane.next_waiting = std::exchange(meeting.first_waiting, index);
  meeting.start = std::max(meeting.start, lane.last.end);
}

void JobRunner::arrive(int index, int channel) {
  Lane& lane = lanes_[index];
  Meeting& meeting = meetings_[channel];
  if (meeting.first_waiting != none && lanes_[meeting.first_waiting].step->exchange != lane.step->exchange) {
    refuse_mismatch(setup_, arrival_of(lanes_[meeting.first_waiting]), arrival_of(lane));
  }
  join(index, meeting);
  if (++meeting.arrived == meeting.expected) {
    if (const std::optional<Seconds> end = network_.transfer(channel, lane.step->exchange, meeting.start)) {
      release_lanes(channel, *end);
    }
  }
}

void JobRunner::release_lanes(int channel, Seconds end) {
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

void JobRunner::end_communication(Lane& lane, Seconds start, Seconds end, bool crosses_sites) {
  if (lane.is_main) {
    Breakdown& breakdown = ranks_[lane.rank_class].breakdown;
    idle_time(breakdown, lane.step->purpose) += start - lane.last.end;
    breakdown[lane.step->purpose] += end - start;
    breakdown.between_sites += crosses_sites ? end - start : Seconds{};
  }
  end_step(lane, start, end, crosses_sites);
}

void JobRunner::end_step(Lane& lane, Seconds start, Seconds end, bool crosses_sites) {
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

}  // namespace lockstep::sim
