#include "sim/replay/recording.hpp"

#include <algorithm>
#include <tuple>

#include "sim/replay/meetings.hpp"

namespace lockstep::sim {

void add_spans(const ReplaySetup& setup, int rank, const Program::Stream& stream,
               const std::vector<StepTimes>& times, std::vector<Span>& spans) {
  int current = Program::none;
  Seconds clock;
  for (const Program::Piece& piece : stream.pieces) {
    const Program::Step& step = stream.steps[piece.step];
    const StepTimes& at = times[piece.step];
    if (step.port != Program::none) {
      spans.push_back({rank, piece.operation, piece.call, at.ready, at.start, at.end});
      continue;
    }
    const Seconds start = piece.step == current ? clock : at.start;
    clock = start + piece.duration * setup.scale(rank, step.load);
    current = piece.step;
    spans.push_back({rank, piece.operation, piece.call, start, start, clock});
  }
}

TransferLog::TransferLog(const ReplaySetup& setup, const Partition& strands, size_t most)
    : most_(most), groups_(most > 0 ? strands.classes() : 0) {
  for (int communicator = 0; most > 0 && communicator < std::ssize(setup.trace.communicators);
       ++communicator) {
    for (const std::vector<int>& group : setup.trace.communicators[communicator].groups) {
      if (const std::optional<int> port = setup.exchanges.of_rank(group.front()).find({communicator})) {
        groups_[strands.class_of[setup.channels.of_rank(group.front())[*port]]].emplace_back(group);
      }
    }
  }
}

void TransferLog::add(const Meeting& meeting, const workloads::Operation* operation) {
  for (const Meeting::Flow& flow : meeting.flows) {
    for (const Strand& strand : flow.strands) {
      for (const std::span<const int> group : groups_[strand.number]) {
        records_.push_back({operation, group, strand.start, strand.end});
      }
    }
  }
  overflowed_ = records_.size() > most_;
}

void TransferLog::move_to(Replay& replay) {
  std::ranges::stable_sort(records_, {}, [](const TransferRecord& record) {
    return std::tuple(record.end, record.ranks.front(), record.ranks.back(),
                      communication_of(*record.operation)->port.communicator);
  });
  records_.resize(std::min(records_.size(), most_));
  replay.transfers = std::move(records_);
  replay.transfers_left_out = overflowed_;
}

}  // namespace lockstep::sim
