// Turns reports of progress into time.
#pragma once

#include <optional>

#include "common/progress.hpp"
#include "common/units.hpp"

namespace lockstep {

/// On a clock that never goes back.
Seconds wall_clock();

/// How fast one part of some work goes.
class Pace {
 public:
  /// A fraction far below the last begins a new part.
  void report(double done, Seconds now);

  /// Absent before the first report.
  std::optional<double> done() const;
  /// Absent if there is no telling: too little has been seen, or the work should have ended by now.
  std::optional<Seconds> time_left(Seconds now) const;

 private:
  struct Report {
    double done = 0;
    Seconds at;
  };

  std::optional<Seconds> began_;
  Report first_;
  Report last_;
};

/// For work of several parts, which each report from 0 to 1 and whose lengths are not known. It tells `whole`
/// the time so far, as a share of the time until the present part ends. It is empty if `whole` is.
Progress as_one_part(const Progress& whole, const std::function<Seconds()>& clock = wall_clock);

}  // namespace lockstep
