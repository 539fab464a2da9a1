// Actions that are due at given times. Those of one time come in the order in which they were added.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

namespace lockstep::sim {

class Agenda {
 public:
  void add(double time, std::function<void()> action) {
    if (vacant_.empty()) {
      vacant_.push_back(static_cast<std::uint32_t>(actions_.size()));
      actions_.emplace_back();
    }
    actions_[vacant_.back()] = std::move(action);
    entries_.push({time, added_++, vacant_.back()});
    vacant_.pop_back();
  }

  bool empty() const { return entries_.empty(); }
  double next_time() const { return entries_.top().time; }

  std::function<void()> take_next() {
    vacant_.push_back(entries_.top().action);
    entries_.pop();
    return std::move(actions_[vacant_.back()]);
  }

 private:
  /// The actions stay outside the heap, which is much quicker to keep in order without them.
  struct Entry {
    double time = 0;
    std::uint32_t turn = 0;
    std::uint32_t action = 0;

    bool operator>(const Entry& other) const {
      return std::tie(time, turn) > std::tie(other.time, other.turn);
    }
  };

  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> entries_;
  std::vector<std::function<void()>> actions_;
  std::vector<std::uint32_t> vacant_;
  std::uint32_t added_ = 0;
};

}  // namespace lockstep::sim
