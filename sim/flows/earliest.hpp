// The earliest of some times, each of which may change. They play a tournament, so a change replays only the
// matches on one path, and leaves nothing stale behind as it would in a heap.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace lockstep::sim {

class Earliest {
 public:
  static constexpr double never = std::numeric_limits<double>::infinity();

  double time() const { return std::bit_cast<double>(nodes_[1].time); }
  /// One of the places that have that time.
  size_t place() const { return nodes_[1].place; }

  /// Places count from 0, and start with `never`. No time may be negative.
  void set(size_t place, double time) {
    while (place >= places()) {
      grow();
    }
    Node winner{std::bit_cast<std::int64_t>(time), place};
    for (size_t node = places() + place; node > 0 && nodes_[node] != winner; node /= 2) {
      nodes_[node] = winner;
      const Node rival = nodes_[node ^ 1];
      const bool loses = rival.time <= winner.time;
      winner.time = loses ? rival.time : winner.time;
      winner.place = loses ? rival.place : winner.place;
    }
  }

 private:
  struct Node {
    /// Its bits, which are in the same order and compare without a branch.
    std::int64_t time = std::bit_cast<std::int64_t>(never);
    size_t place = 0;

    bool operator==(const Node&) const = default;
  };

  size_t places() const { return nodes_.size() / 2; }

  void grow() {
    const std::vector<Node> old = std::exchange(nodes_, std::vector<Node>(2 * nodes_.size()));
    for (size_t place = 0; place < old.size() / 2; ++place) {
      set(place, std::bit_cast<double>(old[old.size() / 2 + place].time));
    }
  }

  /// Node n has the earlier of nodes 2n and 2n + 1. The second half are the places.
  std::vector<Node> nodes_ = std::vector<Node>(2);
};

}  // namespace lockstep::sim
