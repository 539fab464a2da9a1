// Listens to the progress of some work.
#pragma once

#include <algorithm>
#include <vector>

#include "common/progress.hpp"

namespace lockstep::test {

struct Reports {
  std::vector<double> done;

  Progress progress() {
    return [this](double fraction) { done.push_back(fraction); };
  }

  /// The longest stretch from 0 to 1 without a report.
  double widest_gap() const {
    double widest = 0;
    double last = 0;
    for (const double fraction : done) {
      widest = std::max(widest, fraction - last);
      last = fraction;
    }
    return std::max(widest, 1 - last);
  }

  /// Whether they run from 0 towards 1 and never fall back, but for rounding.
  bool only_rise() const {
    constexpr double rounding = 1e-9;
    const auto falls = [](double before, double after) { return after < before - rounding; };
    return std::ranges::adjacent_find(done, falls) == done.end() &&
           std::ranges::all_of(done,
                               [](double fraction) { return fraction >= 0 && fraction < 1 + rounding; });
  }
};

}  // namespace lockstep::test
