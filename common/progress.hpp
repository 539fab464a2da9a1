// How slow work reports on its way.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>

namespace lockstep {

/// Told what fraction of the work is done.
using Progress = std::function<void(double)>;

/// For the piece of work that begins at the fraction `start` of the whole. It is empty if `whole` is.
inline Progress portion_of(Progress whole, double start, double width) {
  if (!whole) {
    return {};
  }
  return [whole = std::move(whole), start, width](double done) { whole(start + width * done); };
}

/// For one of `count` pieces that take about equally long.
inline Progress nth_portion_of(Progress whole, size_t index, size_t count) {
  const double width = 1 / static_cast<double>(count);
  return portion_of(std::move(whole), static_cast<double>(index) * width, width);
}

/// Counts off pieces of work that take about equally long. It reports so seldom that they can be tiny.
class Meter {
 public:
  Meter() = default;
  Meter(Progress progress, size_t pieces) : progress_(std::move(progress)), pieces_(pieces) { add(0); }

  void add(size_t pieces = 1) {
    constexpr size_t most_reports = 1000;
    done_ += pieces;
    if (done_ >= next_report_ && progress_) {
      next_report_ = done_ + pieces_ / most_reports;
      progress_(share_of(done_));
    }
  }

  /// For pieces that are about to be done, and that report for themselves. They must still be added.
  Progress next(size_t pieces = 1) const { return portion_of(progress_, share_of(done_), share_of(pieces)); }

 private:
  double share_of(size_t pieces) const {
    return std::min(1.0, static_cast<double>(pieces) / static_cast<double>(std::max<size_t>(pieces_, 1)));
  }

  Progress progress_;
  size_t pieces_ = 0;
  size_t done_ = 0;
  size_t next_report_ = 0;
};

/// For work whose length comes to light on the way, such as a bisection.
class Remainder {
 public:
  explicit Remainder(Progress whole) : whole_(std::move(whole)) {}

  /// For the next piece, if it is likely to be the first of `pieces_left`.
  Progress take(double pieces_left) {
    const double width = (1 - taken_) / std::max(1.0, pieces_left);
    return portion_of(whole_, std::exchange(taken_, taken_ + width), width);
  }

 private:
  Progress whole_;
  double taken_ = 0;
};

}  // namespace lockstep
