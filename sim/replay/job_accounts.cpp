// Where a job's step went, once its ranks have run.
#include <algorithm>
#include <numeric>

#include "sim/replay/job_runner.hpp"

namespace lockstep::sim {

using workloads::Purpose;

Seconds& JobRunner::idle_time(Breakdown& breakdown, Purpose awaited) {
  return awaited == Purpose::Pp ? breakdown.bubble : breakdown.wait;
}

void JobRunner::charge_gap(Breakdown& breakdown, Seconds from, const Completion& awaited, double share) {
  // Anything shorter is the rounding of times that are equal.
  constexpr Seconds resolution{1e-11};
  const Seconds gap = awaited.end - from;
  const Seconds exposed = gap < awaited.busy + resolution ? gap : awaited.busy;
  breakdown[awaited.purpose] += exposed * share;
  breakdown.between_sites += awaited.crosses_sites != 0 ? exposed * share : Seconds{};
  idle_time(breakdown, awaited.purpose) += (gap - exposed) * share;
}

Seconds JobRunner::end() const {
  Seconds latest;
  for (const Lane& lane : lanes_) {
    latest = std::max(latest, std::ranges::max(lane.last, {}, &Completion::end).end);
  }
  return latest;
}

Breakdown JobRunner::breakdown() const {
  const Seconds step_end = end();
  Breakdown mean;
  for (int index = 0; index < std::ssize(ranks_); ++index) {
    mean.add(final_breakdown(index, step_end),
             static_cast<double>(folding_.ranks.size[first_class_ + index]) / (end_rank_ - first_rank_));
  }
  return mean;
}

std::vector<Span> JobRunner::spans() const {
  std::vector<Span> spans;
  for (const int rank : options_.recorded_ranks) {
    for (int stream = 0; owns(rank) && stream < std::ssize(setup_.program_of(rank).streams); ++stream) {
      const RankClass& state = ranks_[class_of(rank)];
      const std::vector<StepTimes>& of_class = recordings_.at(state.first_lane + stream);
      std::vector<StepTimes> own;
      for (size_t index = clock_of(rank); index < of_class.size(); index += state.clocks()) {
        own.push_back(of_class[index]);
      }
      add_spans(setup_, rank, setup_.program_of(rank).streams[stream], own, spans);
    }
  }
  return spans;
}

void JobRunner::require_finished() const {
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

const Completion& JobRunner::last_of(const RankClass& rank, size_t clock) const {
  const auto lanes = std::span(lanes_).subspan(rank.first_lane, rank.program->streams.size());
  return std::ranges::max_element(lanes, {}, [&](const Lane& lane) { return lane.last[clock].end; })
      ->last[clock];
}

Breakdown JobRunner::final_breakdown(int index, Seconds step_end) const {
  const RankClass& rank = ranks_[index];
  Breakdown breakdown = rank.breakdown;
  for (size_t load = 0; load < rank.program->kernel_time.size(); ++load) {
    const Program::KernelTime& kernels = rank.program->kernel_time[load];
    const double slack = slack_[index][load];
    const double scale = std::inner_product(rank.shares.begin(), rank.shares.end(),
                                            &rank.scales[load * rank.clocks()], -slack);
    for (size_t purpose = 0; purpose < breakdown.busy.size(); ++purpose) {
      breakdown.busy[purpose] += kernels.on_main_stream[purpose] * scale;
      breakdown.wait += kernels.on_main_stream[purpose] * slack;
    }
    breakdown.wait_for_slowest += kernels.waiting_for_slowest * scale;
    breakdown.wait += kernels.waiting_for_slowest * slack;
    breakdown.wait_for_host += kernels.waiting_for_host * scale;
  }
  breakdown.wait += breakdown.wait_for_slowest;
  for (size_t clock = 0; const double share : rank.shares) {
    const Completion& last = last_of(rank, clock);
    charge_gap(breakdown, lanes_[rank.first_lane].last[clock++].end, last, share);
    (rank.program->in_pipeline ? breakdown.bubble : breakdown.wait) += (step_end - last.end) * share;
  }
  return breakdown;
}

Replay JobRunner::result() {
  require_finished();
  Replay replay{
      .time = end(), .breakdown = breakdown(), .spans = spans(), .classes = folding_.ranks.classes()};
  std::vector<std::vector<Seconds>> ends(ranks_.size());
  for (size_t index = 0; index < ranks_.size(); ++index) {
    for (size_t clock = 0; clock < ranks_[index].clocks(); ++clock) {
      ends[index].push_back(last_of(ranks_[index], clock).end);
    }
  }
  for (int rank = 0; rank < setup_.trace.ranks(); ++rank) {
    replay.end_of_rank.push_back(ends[class_of(rank)][clock_of(rank)]);
    Seconds& time = replay.kernel_time_of_rank.emplace_back();
    for (int load = none; load < std::ssize(setup_.trace.loads); ++load) {
      time += setup_.program_of(rank).kernel_time[load + 1].on_all_streams * setup_.scale(rank, load);
    }
  }
  log_.move_to(replay);
  return replay;
}

}  // namespace lockstep::sim
