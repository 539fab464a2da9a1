// The earliest of some times, each of which may change. They play a tournament, so a change replays only the
// matches on one path, and leaves nothing stale behind as it would in a heap.
#pragma once

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

namespace lockstep::sim {

class Earliest {
 public:
  static constexpr double never = std::numeric_limits<double>::infinity();

  double time() const { return times_[1]; }
  /// The lowest of the places that have that time.
  size_t place() const {
    size_t node = 1;
    while (node < places()) {
      node = 2 * node + (times_[2 * node] == times_[node] ? 0 : 1);
    }
    return node - places();
  }

  double at(size_t place) const { return place < places() ? times_[places() + place] : never; }

  /// Places count from 0, and start with `never`.
  void set(size_t place, double time) {
    while (place >= places()) {
      grow();
    }
    for (size_t node = places() + place; node > 0 && times_[node] != time; node /= 2) {
      times_[node] = time;
      time = std::min(time, times_[node ^ 1]);
    }
  }

 private:
  size_t places() const { return times_.size() / 2; }

  void grow() {
    const std::vector<double> old = std::exchange(times_, std::vector(2 * times_.size(), never));
    for (size_t place = 0; place < old.size() / 2; ++place) {
      set(place, old[old.size() / 2 + place]);
    }
  }

  /// Node n has the earlier of nodes 2n and 2n + 1. The second half are the places.
  std::vector<double> times_ = {never, never};
};

}  // namespace lockstep::sim
