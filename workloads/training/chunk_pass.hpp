// One pass through one of a stage's chunks, with what happens around its parts: the transfers to and from
// other stages, data parallelism, and offloading.
#pragma once

#include <vector>

#include "workloads/plan/stages.hpp"
#include "workloads/training/data_parallel.hpp"

namespace lockstep::workloads {

/// Its caller adds the parts themselves to the block, so that it can run two passes in one.
class ChunkPass {
 public:
  /// Receives the pass's input.
  ChunkPass(BlockBuilder& block, const Job& job, const DataParallel& data_parallel, int stage,
            const Task& task, const Duties& duties);

  /// The part whose turn it is, or null once all have run.
  const PlacedPart* next() const { return done_ < std::ssize(parts_) ? &parts_[done_] : nullptr; }
  /// Call these around each part. After the last, the output is sent on.
  void before_part();
  void after_part();

 private:
  Group toward(bool later_positions) const;
  void receive_input();
  void finish();
  /// Starts to bring back the activations of the next offloaded part, if there is one.
  void fetch_ahead();
  Bytes offloaded_size(const PlacedPart& placed) const;

  BlockBuilder& block_;
  const Job& job_;
  const DataParallel& data_parallel_;
  Pass pass_;
  Duties duties_;
  Seat seat_;
  /// Both in the order in which the pass meets them.
  std::vector<Bucket> buckets_;
  std::vector<PlacedPart> parts_;
  int done_ = 0;
  /// The bucket that begins next, and the part at which it does.
  int bucket_ = 0;
  int bucket_start_ = 0;
  /// Where `fetch_ahead` goes on.
  int fetched_ = 0;
};

}  // namespace lockstep::workloads
