// The nodes that are away for repair, and when each comes back.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include "common/units.hpp"

namespace lockstep::sim {

class RepairShop {
 public:
  void admit(Seconds until) {
    returns_.insert(std::upper_bound(returns_.begin(), returns_.end(), until, std::greater<>()), until);
  }

  /// Forgets the repairs that have ended, so `now` must never go back.
  int away(Seconds now) {
    while (!returns_.empty() && returns_.back() <= now) {
      returns_.pop_back();
    }
    return static_cast<int>(returns_.size());
  }

  /// From when at most `count` nodes are away, if no more come in.
  Seconds down_to(int count) const {
    return count < static_cast<int>(returns_.size()) ? returns_[count] : Seconds{};
  }

 private:
  /// Latest first.
  std::deque<Seconds> returns_;
};

}  // namespace lockstep::sim
