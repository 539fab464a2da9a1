#include "common/pace.hpp"

#include <algorithm>
#include <chrono>
#include <memory>

namespace lockstep {

Seconds wall_clock() {
  return {std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count()};
}

void Pace::report(double done, Seconds now) {
  // The first moments of a part are not typical of it.
  constexpr Seconds settling{0.2};
  const Report report = {std::clamp(done, 0.0, 1.0), now};
  // A search's estimate of its own length can fall back a little.
  if (!began_ || 2 * report.done < last_.done) {
    began_ = now;
  }
  if (now - *began_ < settling) {
    first_ = last_ = report;
  } else if (report.done != last_.done) {
    last_ = report;
  }
}

std::optional<double> Pace::done() const {
  return began_ ? std::optional(last_.done) : std::nullopt;
}

std::optional<Seconds> Pace::time_left(Seconds now) const {
  constexpr Seconds shortest_sample{0.3};
  const Seconds sampled = last_.at - first_.at;
  const double gained = last_.done - first_.done;
  if (sampled < shortest_sample || gained <= 0) {
    return std::nullopt;
  }
  const Seconds left = sampled * (1 - last_.done) / gained - (now - last_.at);
  return left.value > 0 ? std::optional(left) : std::nullopt;
}

Progress as_one_part(const Progress& whole, const std::function<Seconds()>& clock) {
  if (!whole) {
    return {};
  }
  whole(0);
  const Seconds began = clock();
  // Copies of the function share the pace.
  return [=, pace = std::make_shared<Pace>()](double done) {
    const Seconds now = clock();
    pace->report(done, now);
    if (const std::optional<Seconds> left = pace->time_left(now)) {
      whole((now - began) / (now - began + *left));
    }
  };
}

}  // namespace lockstep
