// Priority flow control. A full link pauses the links on which its traffic comes, and that holds every flow
// on those to the pace of the blocked ones.
//
// Only the solver can tell which links are full. But a link that could not fill even if its transfers all ran
// at their lone rates pauses nothing, and most links are such. So the solver hears only of the others.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sim/replay/footprint.hpp"
#include "sim/replay/worklist.hpp"

namespace lockstep::sim {

class Pauses {
 public:
  /// `stages` has topology::Link::stage for each link of `flows`.
  Pauses(const Flows& flows, std::span<const int> stages, int channels);

  /// A channel has one transfer at a time, and the footprint must outlive it.
  void start(int channel, const Footprint& footprint, ByteRate limit);
  void end(int channel);

  /// Takes in the starts and ends since the last call. `outdate` is told each channel whose pausers they may
  /// have changed.
  void settle(const std::function<void(int channel)>& outdate);

  /// The links that may pause one of the channel's flows, which crosses `uses`. Their order does not depend
  /// on that in which the transfers started.
  std::vector<int> pausers_of(int channel, std::span<const Flows::Use> uses);

 private:
  struct Link {
    ByteRate capacity;
    int stage = 0;
    /// What its transfers would put on it at their lone rates.
    ByteRate demand;
    /// The channels that cross it, and those of them that may be backed up on it.
    std::vector<int> crossing;
    std::vector<int> queuing;

    bool may_fill() const;
  };

  struct Transfer {
    /// Null once it has ended.
    const Footprint* footprint = nullptr;
    ByteRate limit;
    /// Those of its bottlenecks that may fill.
    std::vector<int> jams;
    /// The highest stage among them. Its traffic may back up on the links of lower stages.
    int last_stage = 0;
  };

  /// What the channel's transfer would put on one of its links at its lone rate.
  ByteRate demand_of(int channel, const Flows::Use& use) const;
  void change_demand(int index, ByteRate change);
  void set_jams(int channel, std::vector<int> jams);

  std::vector<Link> links_;
  /// By channel.
  std::vector<Transfer> transfers_;
  /// The channels whose jams may have changed, and the links whose queues have.
  Worklist stale_channels_;
  Worklist stale_links_;
  /// Scratch space for `pausers_of`. By channel, the first stage at which its queue is met.
  std::vector<int> first_meeting_;
  Worklist met_;
  Worklist found_;
};

}  // namespace lockstep::sim
