// The rates of sets of flows that have run together before. A step repeats its layers and micro-batches, so
// where few flows run at once, the same sets keep coming back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace lockstep::sim {

/// A flow is known by a hash of all that its rate depends on, and a set by the sum of those.
class KnownRates {
 public:
  struct Rate {
    std::uint64_t flow = 0;
    double rate = 0;
  };

  /// Updates the mean cost of solving. The latest solution put flows on `links` links, and gave `rates`
  /// rates.
  void note_solution(size_t links, size_t rates) {
    constexpr size_t effort_of_a_rate = 8;
    constexpr double weight_of_latest = 1.0 / 64;
    effort_ += (static_cast<double>(links + effort_of_a_rate * rates) - effort_) * weight_of_latest;
  }

  /// Looking up a set beats solving it only if its flows are few, and recent solutions have been costly.
  bool is_worth_asking(size_t flows) const { return flows <= most_flows && effort_ >= effort_of_a_lookup; }

  /// Empty if the set is new.
  std::span<const Rate> find(std::uint64_t set) {
    const auto found = first_of_set_.find(set);
    if (found == first_of_set_.end()) {
      return {};
    }
    credit_ += worth_of_a_hit;
    return std::span(rates_).subspan(found->second.first, found->second.count);
  }

  static double rate_of(std::uint64_t flow, std::span<const Rate> rates) {
    // There are few, and a search without branches is much the quickest.
    size_t place = 0;
    for (const Rate& rate : rates) {
      place += rate.flow < flow ? 1 : 0;
    }
    return rates[place].rate;
  }

  /// False once too few of the sets have come back, or too much memory is in use.
  bool has_room() const { return credit_ > 0 && rates_.size() < most_rates; }

  void add(std::uint64_t set, std::span<const Rate> rates) {
    if (first_of_set_.try_emplace(set, Run{rates_.size(), rates.size()}).second) {
      rates_.insert(rates_.end(), rates.begin(), rates.end());
      std::ranges::sort(std::span(rates_).last(rates.size()), {}, &Rate::flow);
      --credit_;
    }
  }

 private:
  struct Run {
    size_t first = 0;
    size_t count = 0;
  };

  static constexpr size_t most_flows = 64;
  /// Efforts are counted in links.
  static constexpr double effort_of_a_lookup = 32;
  /// 32 MiB.
  static constexpr size_t most_rates = 1 << 21;
  /// In new sets that may be kept.
  static constexpr std::int64_t worth_of_a_hit = 4;

  std::unordered_map<std::uint64_t, Run> first_of_set_;
  std::vector<Rate> rates_;
  std::int64_t credit_ = 2048;
  /// The mean of recent solutions.
  double effort_ = effort_of_a_lookup;
};

}  // namespace lockstep::sim
