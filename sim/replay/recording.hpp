// Turns what the folded replay did back into the operations of single ranks and the transfers of single
// groups.
#pragma once

#include <vector>

#include "sim/replay/folding.hpp"
#include "sim/replay/replay.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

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
  /// Keeps up to `most` records. `channels` must outlive it.
  TransferLog(const Channels& channels, const Partition& classes, size_t most);

  /// Records a transfer for every channel of the class.
  void add(int channel_class, const workloads::Operation* operation, Seconds start, Seconds end) {
    if (most_ > 0 && !overflowed_) {
      record(channel_class, operation, start, end);
    }
  }
  void move_to(Replay& replay);

 private:
  void record(int channel_class, const workloads::Operation* operation, Seconds start, Seconds end);

  const Channels& channels_;
  size_t most_;
  std::vector<std::vector<int>> members_;
  std::vector<TransferRecord> records_;
  bool overflowed_ = false;
};

}  // namespace lockstep::sim
