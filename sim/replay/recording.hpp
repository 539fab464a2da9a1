// Turns what the folded replay did back into the operations of single ranks and the transfers of single
// groups.
#pragma once

#include <vector>

#include "sim/replay/folding.hpp"
#include "sim/replay/replay.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

struct Meeting;

struct StepTimes {
  Seconds ready;
  Seconds start;
  Seconds end;
};

/// `times` has an entry for each of the stream's steps.
void add_spans(const ReplaySetup& setup, int rank, const Program::Stream& stream,
               const std::vector<StepTimes>& times, std::vector<Span>& spans);

class TransferLog {
 public:
  /// Keeps up to `most` records. The trace must outlive it.
  TransferLog(const ReplaySetup& setup, const Partition& strands, size_t most);

  bool is_open() const { return most_ > 0 && !overflowed_; }
  /// Records the transfer that has just ended, for every channel of the class. The log must be open.
  void add(const Meeting& meeting, const workloads::Operation* operation);
  void move_to(Replay& replay);

 private:
  size_t most_;
  /// By strand.
  std::vector<std::vector<std::span<const int>>> groups_;
  std::vector<TransferRecord> records_;
  bool overflowed_ = false;
};

}  // namespace lockstep::sim
