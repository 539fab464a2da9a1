// The components that are slow at the moment. The job keeps the pace that the worst of them allows.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "sim/whole_run/faults.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

class SlowParts {
 public:
  /// Evictions must come due in the order in which their faults are added.
  void add(const Fault& fault, Seconds end, Seconds eviction) {
    const auto episode = by_end_.emplace(end, fault);
    speeds_.insert(fault.speed);
    if (eviction < end) {
      evictions_.push_back({eviction, end, episode});
    }
  }

  /// Ends the faults that have passed. Each whose eviction is due is offered to `evicts`, with its end, and
  /// is ended too if that returns true.
  template <class Evicts>
  void advance(Seconds now, Evicts evicts) {
    for (; !evictions_.empty() && evictions_.front().due <= now; evictions_.pop_front()) {
      if (const Eviction& next = evictions_.front();
          next.end > now && evicts(next.episode->second, next.end)) {
        remove(next.episode);
      }
    }
    while (!by_end_.empty() && by_end_.begin()->first <= now) {
      remove(by_end_.begin());
    }
  }

  double speed() const { return speeds_.empty() ? 1 : *speeds_.begin(); }

  Seconds next_change() const {
    return std::min(by_end_.empty() ? never : by_end_.begin()->first,
                    evictions_.empty() ? never : evictions_.front().due);
  }

 private:
  using Episodes = std::multimap<Seconds, Fault>;

  struct Eviction {
    Seconds due;
    Seconds end;
    Episodes::iterator episode;
  };

  void remove(Episodes::iterator episode) {
    speeds_.erase(speeds_.find(episode->second.speed));
    by_end_.erase(episode);
  }

  Episodes by_end_;
  std::multiset<double> speeds_;
  std::deque<Eviction> evictions_;
};

}  // namespace lockstep::sim
