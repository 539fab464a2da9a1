// What something waits for, reduced to the latest operation on each stream: a stream runs in order, so
// its earlier operations are implied. Export and import both turn one form of dependency into the other
// this way.
#pragma once

#include <algorithm>
#include <vector>

namespace lockstep::workloads::chakra {

class Frontier {
 public:
  struct Point {
    int stream = 0;
    /// Among all of the rank's operations, in the order of issue.
    int position = 0;
  };

  /// Returns whether the point was not already implied.
  bool add(Point point) {
    const auto same_stream = [&](const Point& other) { return other.stream == point.stream; };
    const auto known = std::find_if(points_.begin(), points_.end(), same_stream);
    if (known == points_.end()) {
      points_.push_back(point);
      return true;
    }
    const bool is_later = point.position > known->position;
    known->position = std::max(known->position, point.position);
    return is_later;
  }

  void add(const Frontier& other) {
    for (const Point& point : other.points_) {
      add(point);
    }
  }

  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
};

}  // namespace lockstep::workloads::chakra
