#include "sim/whole_run/tally.hpp"

#include <algorithm>
#include <numeric>

namespace lockstep::sim {
namespace {

template <class Items>
void add_each(Items& sums, const Items& more, double weight) {
  for (size_t index = 0; index < more.size(); ++index) {
    sums[index] += more[index] * weight;
  }
}

}  // namespace

std::string name_of_part(size_t part) {
  constexpr auto activities = names(Activity{});
  return part < activities.size() ? activities[part] : names(Setback{})[part - activities.size()];
}

TimeParts Tally::parts() const {
  TimeParts all;
  std::ranges::copy(setbacks, std::ranges::copy(time, all.begin()).out);
  return all;
}

Seconds Tally::wall() const {
  const TimeParts all = parts();
  return std::accumulate(all.begin(), all.end(), Seconds{});
}

double Tally::interruptions() const {
  return std::accumulate(failures.begin(), failures.end(), 0.0);
}

double Tally::incidents() const {
  return std::accumulate(episodes.begin(), episodes.end(), interruptions() + planned_stops + evictions);
}

void Tally::add(const Tally& other, double weight) {
  failures.resize(other.failures.size());
  episodes.resize(other.episodes.size());
  add_each(time, other.time, weight);
  add_each(setbacks, other.setbacks, weight);
  add_each(failures, other.failures, weight);
  add_each(episodes, other.episodes, weight);
  busy += other.busy * weight;
  for (const auto count : {&Tally::planned_stops, &Tally::fast_reloads, &Tally::evictions,
                           &Tally::group_failures, &Tally::lemon_failures, &Tally::retired_lemons}) {
    this->*count += other.*count * weight;
  }
}

}  // namespace lockstep::sim
