// The components that are slow at the moment. The job keeps the pace that the worst of them allows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "sim/whole_run/faults.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

class SlowParts {
 public:
  /// When to try an eviction again; perhaps `never`. Nothing if it has been done.
  using Retry = std::optional<Seconds>;

  void add(const Fault& fault, bool is_in_one_node, Seconds end, Seconds eviction) {
    const Key key{is_in_one_node ? fault.node : no_node, ++added_};
    episodes_[key] = {fault, end};
    speeds_.insert(fault.speed);
    ends_.emplace(end, key);
    if (eviction < end) {
      evictions_.emplace(eviction, key);
    }
  }

  /// Ends the faults that have passed. Each whose eviction is due is offered to `evict`, with its end.
  template <class Evict>
  void advance(Seconds now, Evict evict) {
    while (!ends_.empty() && ends_.begin()->first <= now) {
      remove(ends_.extract(ends_.begin()).mapped());
    }
    while (!evictions_.empty() && evictions_.begin()->first <= now) {
      const Key key = evictions_.extract(evictions_.begin()).mapped();
      const auto episode = episodes_.find(key);
      const Retry retry =
          episode == episodes_.end() ? never : evict(episode->second.fault, episode->second.end);
      if (!retry) {
        remove(key);
      } else if (*retry < never) {
        evictions_.emplace(*retry, key);
      }
    }
  }

  /// These nodes have been replaced, and their slow parts with them.
  void forget_nodes(int first, int count) {
    for (auto next = episodes_.lower_bound({first, 0});
         next != episodes_.end() && next->first.first < first + count;) {
      remove(next++->first);
    }
  }

  double speed() const { return speeds_.empty() ? 1 : *speeds_.begin(); }

  Seconds next_change() const {
    return std::min(ends_.empty() ? never : ends_.begin()->first,
                    evictions_.empty() ? never : evictions_.begin()->first);
  }

 private:
  static constexpr int no_node = -1;
  /// A fault's node, and its serial number.
  using Key = std::pair<int, std::int64_t>;

  struct Episode {
    Fault fault;
    Seconds end;
  };

  void remove(Key key) {
    if (const auto episode = episodes_.extract(key)) {
      speeds_.erase(speeds_.find(episode.mapped().fault.speed));
    }
  }

  std::map<Key, Episode> episodes_;
  std::multiset<double> speeds_;
  /// These may still name episodes that have been removed.
  std::multimap<Seconds, Key> ends_;
  std::multimap<Seconds, Key> evictions_;
  std::int64_t added_ = 0;
};

}  // namespace lockstep::sim
