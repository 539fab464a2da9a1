#include "sim/replay/job_runner.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::sim {

void JobRunner::start_step(Seconds time) {
  if (!has_finished()) {
    signal_pools_.clear();
    std::ranges::for_each(meetings_.all, &Meeting::adjourn);
  }
  std::ranges::for_each(ranks_, [&](RankClass& rank) { start_lanes(rank, time); });
  for (auto& [lane, times] : recordings_) {
    times.clear();
  }
  steps_done_ = 0;
  advance_ready_lanes();
}

void JobRunner::end_transfer(int flow, Seconds end) {
  if (const auto [meeting, ended] = meetings_.flows[flow]; meeting->end(*ended, end)) {
    release_lanes(*meeting);
    advance_ready_lanes();
  }
}

void JobRunner::start_lanes(RankClass& rank, Seconds time) {
  rank.signals = Signals(*rank.program, rank.clocks(), signal_pools_[rank.clocks()]);
  rank.breakdown = {};
  for (int index = rank.first_lane; const Program::Stream& stream : rank.program->streams) {
    lanes_[index].step = stream.steps.data();
    lanes_[index].last.assign(rank.clocks(), {time});
    lanes_[index].in_channel = false;
    ready_.push_back(index++);
  }
  if (rank.abridged != nullptr) {
    lanes_[rank.first_lane].step = rank.abridged->steps.data();
    rank.breakdown = rank.abridged->breakdown;
    for (const auto& [made, times] : rank.abridged->transfers) {
      carrier_.count(rank.meetings[made.first]->flows.front().number, made.second, times);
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

template <class Times>
void JobRunner::end_step(Lane& lane, RankClass& rank, bool crosses_sites, Times times) {
  const Program::Step& step = *lane.step++;
  Completion* raised = nullptr;
  if (step.signal != none) {
    const Signals::Signal signal = rank.signals[step.signal];
    for (int index = std::exchange(signal.first_waiting, Signals::raised); index != none;
         index = lanes_[index].next_waiting) {
      ready_.push_back(index);
    }
    raised = signal.ends;
  }
  // Earlier transfers count as part of this one, as the buckets of one reduction do, unless the rank then
  // sat waiting for a peer's data: a receive stands alone.
  const bool continues = !lane.is_main && !step.receives;
  for (size_t clock = 0; Completion & last : lane.last) {
    const auto [start, end] = times(clock, last.end);
    if (lane.recording != nullptr) {
      lane.recording->push_back({last.end, start, end});
    }
    const bool is_mark = step.port == none && end <= start;
    const Completion next{end, lane.is_main ? Seconds{} : (continues ? last.busy : Seconds{}) + (end - start),
                          is_mark ? last.purpose : step.purpose,
                          is_mark ? last.crosses_sites : static_cast<int>(crosses_sites)};
    last = next;
    if (raised != nullptr) {
      raised[clock] = next;
    }
    ++clock;
  }
  constexpr size_t steps_per_report = 1 << 12;
  if (++steps_done_ % steps_per_report == 0 && options_.progress) {
    options_.progress(static_cast<double>(steps_done_) / static_cast<double>(all_steps_));
  }
}

inline bool JobRunner::await_signals(int index, Lane& lane, RankClass& rank) {
  const std::span waits(rank.program->waits.data() + lane.step->first_wait,
                        rank.program->waits.data() + lane.step->end_wait);
  boost::container::small_vector<const Completion*, 4> awaited;
  for (const int wait : waits) {
    const Signals::Signal signal = rank.signals[wait];
    if (signal.first_waiting != Signals::raised) {
      lane.next_waiting = std::exchange(signal.first_waiting, index);
      return false;
    }
    awaited.push_back(signal.ends);
  }
  for (size_t clock = 0; Completion & last : lane.last) {
    const Completion* latest = &last;
    for (const Completion* ends : awaited) {
      latest = ends[clock].end > latest->end ? &ends[clock] : latest;
    }
    if (latest != &last) {
      if (lane.is_main) {
        charge_gap(rank.breakdown, last.end, *latest, rank.shares[clock]);
      }
      last = *latest;
    }
    ++clock;
  }
  for (const int wait : waits) {
    rank.signals.end_wait(wait);
  }
  return true;
}

void JobRunner::advance(int index) {
  Lane& lane = lanes_[index];
  RankClass& rank = ranks_[lane.rank_class];
  while (lane.step != lane.end_of_steps) {
    const Program::Step& step = *lane.step;
    if (step.first_wait != step.end_wait && !await_signals(index, lane, rank)) {
      return;
    }
    if (step.port != none) {
      arrive(index, lane, rank);
      return;
    }
    const double* scales = &rank.scales[(step.load + 1) * lane.last.size()];
    end_step(lane, rank, false, [&](size_t clock, Seconds ready) {
      return std::pair(ready, ready + step.duration * scales[clock] + step.transfers);
    });
  }
}

void JobRunner::arrive(int index, Lane& lane, const RankClass& rank) {
  Meeting& meeting = *rank.meetings[lane.step->port];
  if (meeting.first_waiting != none && lanes_[meeting.first_waiting].step->exchange != lane.step->exchange) {
    refuse_mismatch(setup_, arrival_of(lanes_[meeting.first_waiting]), arrival_of(lane));
  }
  lane.in_channel = true;
  lane.next_waiting = std::exchange(meeting.first_waiting, index);
  for (Strand* const* strand = &rank.strands[lane.step->port * lane.last.size()];
       const Completion& last : lane.last) {
    (*strand)->start = std::max((*strand)->start, last.end);
    ++strand;
  }
  if (++meeting.arrived == meeting.expected && meeting.start(carrier_, lane.step->exchange)) {
    release_lanes(meeting);
  }
}

void JobRunner::release_lanes(Meeting& meeting) {
  if (log_.is_open()) {
    const Lane& latest = lanes_[meeting.first_waiting];
    log_.add(meeting, (latest.step->receives ? lanes_[latest.next_waiting] : latest).step->operation);
  }
  for (int index = meeting.first_waiting; index != none; index = lanes_[index].next_waiting) {
    Lane& lane = lanes_[index];
    RankClass& rank = ranks_[lane.rank_class];
    const Program::Step& step = *lane.step;
    Strand* const* strands = &rank.strands[step.port * lane.last.size()];
    for (size_t clock = 0; lane.is_main && clock < lane.last.size(); ++clock) {
      const Strand& strand = *strands[clock];
      const Seconds taken = (strand.end - strand.start) * rank.shares[clock];
      idle_time(rank.breakdown, step.purpose) += (strand.start - lane.last[clock].end) * rank.shares[clock];
      rank.breakdown[step.purpose] += taken;
      rank.breakdown.between_sites += meeting.crosses_sites ? taken : Seconds{};
    }
    end_step(lane, rank, meeting.crosses_sites, [&](size_t clock, Seconds /*ready*/) {
      return std::pair(strands[clock]->start, strands[clock]->end);
    });
    lane.in_channel = false;
    ready_.push_back(index);
  }
  meeting.adjourn();
}

}  // namespace lockstep::sim
