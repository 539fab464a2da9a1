// Makes a job's classes ready to run.
#include <algorithm>

#include "sim/replay/job_runner.hpp"

namespace lockstep::sim {

JobRunner::JobRunner(const ReplaySetup& setup, const Folding& folding, Carrier& carrier,
                     const ReplayOptions& options, const workloads::TracePart& job)
    : setup_(setup),
      folding_(folding),
      carrier_(carrier),
      options_(options),
      first_rank_(job.first_rank),
      end_rank_(job.first_rank + job.ranks),
      // Classes are numbered by their first members, and none reaches into another job.
      first_class_(folding.ranks.class_of[first_rank_]),
      log_(setup, folding.strands(), options.recorded_transfers),
      meetings_(setup.channels, folding),
      place_of_clock_(folding.clocks().classes()) {
  for (const int rank : folding.ranks.first_member) {
    if (owns(rank)) {
      add_class(rank);
    }
  }
  add_clocks();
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

void JobRunner::add_class(int rank) {
  const Program& program = setup_.program_of(rank);
  RankClass state{rank, static_cast<int>(lanes_.size()), &program};
  for (const int channel : setup_.channels.of_rank(rank)) {
    state.meetings.push_back(&meetings_.all[folding_.channels.class_of[channel]]);
  }
  for (const Program::Stream& stream : program.streams) {
    lanes_.push_back({.end_of_steps = stream.steps.data() + stream.steps.size(),
                      .rank_class = static_cast<int>(ranks_.size()),
                      .is_main = &stream == &program.streams.front()});
    all_steps_ += stream.steps.size();
  }
  ranks_.push_back(std::move(state));
}

void JobRunner::add_clocks() {
  const Partition& clocks = folding_.clocks();
  std::vector<std::vector<int>> first_members(ranks_.size());
  for (int rank = first_rank_; rank < end_rank_; ++rank) {
    RankClass& state = ranks_[class_of(rank)];
    if (rank == state.rank || rank == clocks.first_member[clocks.class_of[rank]]) {
      place_of_clock_[clocks.class_of[rank]] = state.clocks();
      state.shares.push_back(0);
      first_members[class_of(rank)].push_back(rank);
    }
    ++state.shares[clock_of(rank)];
  }
  for (size_t index = 0; RankClass & state : ranks_) {
    for (double& share : state.shares) {
      share /= folding_.ranks.size[first_class_ + index];
    }
    for (size_t port = 0; port < state.meetings.size(); ++port) {
      for (const int rank : first_members[index]) {
        const int channel = setup_.channels.of_rank(rank)[port];
        state.strands.push_back(meetings_.strands[folding_.strands().class_of[channel]]);
      }
    }
    ++index;
  }
}

void JobRunner::measure_scales() {
  const Partition& clocks = folding_.clocks();
  const size_t loads = setup_.trace.loads.size() + 1;
  slack_.assign(ranks_.size(), std::vector<double>(loads));
  std::ranges::for_each(ranks_, [&](RankClass& rank) { rank.scales.resize(loads * rank.clocks()); });
  for (int load = none; load < std::ssize(setup_.trace.loads); ++load) {
    std::vector<double> slowest(clocks.classes());
    for (int rank = first_rank_; rank < end_rank_; ++rank) {
      slowest[clocks.class_of[rank]] = std::max(slowest[clocks.class_of[rank]], setup_.scale(rank, load));
    }
    for (int rank = first_rank_; rank < end_rank_; ++rank) {
      RankClass& state = ranks_[class_of(rank)];
      const double scale = slowest[clocks.class_of[rank]];
      state.scales[(load + 1) * state.clocks() + clock_of(rank)] = scale;
      slack_[class_of(rank)][load + 1] +=
          (scale - setup_.scale(rank, load)) / folding_.ranks.size[folding_.ranks.class_of[rank]];
    }
  }
}

void JobRunner::count_meetings() {
  for (const RankClass& rank : ranks_) {
    std::ranges::for_each(rank.meetings, [](Meeting* meeting) { ++meeting->expected; });
  }
  for (size_t index = 0; const int channel : folding_.channels.first_member) {
    const auto uses = [&](int rank) {
      return std::ranges::count(setup_.channels.of_rank(rank), channel) > 0;
    };
    meetings_.all[index++].expected += std::ranges::all_of(setup_.channels.all[channel].ranks, uses) ? 0 : 1;
  }
}

void JobRunner::abridge_main_stream(RankClass& rank) {
  Lane& lane = lanes_[rank.first_lane];
  if (lane.recording != nullptr || options_.recorded_transfers > 0 || rank.clocks() > 1) {
    return;
  }
  LoneTimes times;
  for (int port = 0; port < std::ssize(rank.meetings); ++port) {
    if (const Meeting& meeting = *rank.meetings[port]; meeting.expected == 1) {
      for (const auto& [exchange, time] : carrier_.undisturbed_times(meeting.flows.front().number)) {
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

}  // namespace lockstep::sim
