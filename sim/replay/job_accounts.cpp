// Where a job's step went, once its ranks have run.
#include <algorithm>

#include "sim/replay/job_runner.hpp"

namespace lockstep::sim {

using workloads::Purpose;

Seconds& JobRunner::idle_time(Breakdown& breakdown, Purpose awaited) {
  return awaited == Purpose::Pp ? breakdown.bubble : breakdown.wait;
}

void JobRunner::charge_gap(Breakdown& breakdown, Seconds from, const Completion& awaited) {
  // Anything shorter is the rounding of times that are equal.
  constexpr Seconds resolution{1e-11};
  const Seconds gap = awaited.end - from;
  const Seconds exposed = gap < awaited.busy + resolution ? gap : awaited.busy;
  breakdown[awaited.purpose] += exposed;
  breakdown.between_sites += awaited.crosses_sites ? exposed : Seconds{};
  idle_time(breakdown, awaited.purpose) += gap - exposed;
}

Seconds JobRunner::end() const {
  return std::ranges::max(lanes_, {}, [](const Lane& lane) { return lane.last.end; }).last.end;
}

Breakdown JobRunner::breakdown() const {
  const Seconds step_end = end();
  Breakdown mean;
  for (int index = 0; index < std::ssize(ranks_); ++index) {
    mean.add(final_breakdown(ranks_[index], step_end),
             static_cast<double>(folding_.ranks.size[first_class_ + index]) / (end_rank_ - first_rank_));
  }
  return mean;
}

std::vector<Span> JobRunner::spans() const {
  std::vector<Span> spans;
  for (const int rank : options_.recorded_ranks) {
    for (int stream = 0; owns(rank) && stream < std::ssize(setup_.program_of(rank).streams); ++stream) {
      add_spans(setup_, rank, setup_.program_of(rank).streams[stream],
                recordings_.at(ranks_[class_of(rank)].first_lane + stream), spans);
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

Breakdown JobRunner::final_breakdown(const RankClass& rank, Seconds step_end) const {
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

Replay JobRunner::result() const {
  Replay replay{
      .time = end(), .breakdown = breakdown(), .spans = spans(), .classes = folding_.ranks.classes()};
  std::vector<Seconds> end_of_class(replay.classes);
  for (const Lane& lane : lanes_) {
    end_of_class[lane.rank_class] = std::max(end_of_class[lane.rank_class], lane.last.end);
  }
  for (int rank = 0; rank < setup_.trace.ranks(); ++rank) {
    replay.end_of_rank.push_back(end_of_class[folding_.ranks.class_of[rank]]);
    Seconds& time = replay.kernel_time_of_rank.emplace_back();
    for (int load = none; load < std::ssize(setup_.trace.loads); ++load) {
      time += setup_.program_of(rank).kernel_time[load + 1].on_all_streams * setup_.scale(rank, load);
    }
  }
  return replay;
}

}  // namespace lockstep::sim
