#include "workloads/formats/profiler/causes.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace lockstep::workloads::profiler {

namespace {

/// Of the activities that ended last, so many are looked at.
constexpr int most_candidates = 64;

bool was_host_waiting(const RankProfile& rank, Seconds time) {
  const auto after = std::ranges::upper_bound(rank.syncs, time, {}, &Interval::start);
  return after != rank.syncs.begin() && (after - 1)->end >= time;
}

}  // namespace

std::vector<int> causes_of(const RankProfile& rank) {
  const std::deque<Activity>& all = rank.activities;
  const auto end_of = [&](int index) { return all[index].end; };
  std::vector<int> by_end(all.size());
  std::iota(by_end.begin(), by_end.end(), 0);
  std::ranges::stable_sort(by_end, {}, end_of);

  std::vector<int> causes(all.size(), no_cause);
  std::map<int, Seconds> idle_since;
  for (int index = 0; index < std::ssize(all); ++index) {
    const Activity& activity = all[index];
    const bool communicates = activity.kind == Activity::Kind::Communication;
    const Seconds idle = idle_since.try_emplace(activity.stream, all.front().start).first->second;
    auto candidate = std::ranges::upper_bound(by_end, activity.start, {}, end_of);
    for (int looked = 0; candidate != by_end.begin() && looked < most_candidates && causes[index] == no_cause;
         ++looked) {
      const Activity& other = all[*--candidate];
      if (!communicates && other.end <= idle) {
        break;
      }
      const bool is_awaited =
          communicates ? other.kind != Activity::Kind::Communication && other.launch <= activity.launch
                       : activity.launch < other.end || activity.launch == activity.start ||
                             was_host_waiting(rank, other.end);
      causes[index] =
          is_awaited && other.stream != activity.stream && *candidate < index ? *candidate : no_cause;
    }
    idle_since[activity.stream] = activity.end;
  }
  return causes;
}

}  // namespace lockstep::workloads::profiler
