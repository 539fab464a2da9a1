// Listens to the progress of some work.
#pragma once

#include <algorithm>
#include <vector>

#include "common/progress.hpp"

namespace lockstep::test {

struct Reports {
  static constexpr double rounding = 1e-9;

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
      last = std::max(last, fraction);
    }
    return std::max(widest, 1 - last);
  }

  bool are_fractions() const {
    return std::ranges::all_of(done,
                               [](double fraction) { return fraction >= 0 && fraction < 1 + rounding; });
  }

  bool only_rise() const {
    const auto falls = [](double before, double after) { return after < before - rounding; };
    return are_fractions() && std::ranges::adjacent_find(done, falls) == done.end();
  }
};

}  // namespace lockstep::test
