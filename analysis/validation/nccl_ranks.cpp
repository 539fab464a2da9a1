#include "analysis/validation/nccl_ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/errors.hpp"
#include "common/limits.hpp"

namespace lockstep::analysis {
namespace {

using Rank = NcclTest::Rank;

/// All-gather, reduce-scatter and all-to-all count the elements of one rank's piece.
std::optional<int> ranks_by_count(const NcclTest& test) {
  const double pieces = test.witness.pieces;
  const bool tells =
      pieces > 1 && pieces <= limits::gpus && pieces == std::floor(pieces) && could_have_run_on(test, pieces);
  return tells ? std::optional(static_cast<int>(pieces)) : std::nullopt;
}

NcclRanks whole_list(const NcclTest& test) {
  NcclRanks found{std::ssize(test.ranks)};
  std::map<std::string, std::pair<int, int>> number_and_taken;
  for (const auto& [host, count] : test.ranks_on_host) {
    found.on_a_host = std::max(found.on_a_host.value_or(0), count);
  }
  std::map<int, std::vector<int>> groups;
  for (const Rank& rank : test.ranks) {
    auto& [host, taken] = number_and_taken.try_emplace(rank.host, number_and_taken.size(), 0).first->second;
    groups[rank.group].push_back(host * *found.on_a_host + taken++);
  }
  for (auto& [number, gpus] : groups) {
    const bool is_even = gpus.size() * groups.size() == test.ranks.size() &&
                         test.ranks_on_host.size() * *found.on_a_host == test.ranks.size();
    if (groups.size() > 1 && !is_even) {
      throw InputError(
          "its ranks are split into groups of different sizes, or unevenly over the hosts, so its times are "
          "a mean of different things; run the test on equal groups");
    }
    std::ranges::sort(gpus);
    found.groups.push_back(gpus);
  }
  found.groups.resize(groups.size() > 1 ? groups.size() : 0);
  return found;
}

/// Ranks fill one host after another, so the last of a host has its last device.
std::optional<int> on_a_host_by_devices(const NcclTest& test, int gpus) {
  const int count = std::ranges::max(test.ranks, {}, &Rank::device).device + 1;
  const bool is_regular =
      std::ranges::all_of(test.ranks, [&](const Rank& rank) { return rank.device == rank.number % count; });
  const bool shows_end = test.ranks.back().number >= count || test.ranks.back().number == gpus - 1;
  return is_regular && shows_end && gpus % count == 0 ? std::optional(count) : std::nullopt;
}

}  // namespace

bool could_have_run_on(const NcclTest& test, double ranks) {
  const auto [algorithm_gbs, bus_gbs, pieces] = test.witness;
  const double factor =
      test.program == "broadcast" ? 1 : (test.program == "all_reduce" ? 2 : 1) * (ranks - 1) / ranks;
  // Both are rounded to 0.01 GB/s.
  return std::abs(algorithm_gbs * factor - bus_gbs) <= 0.0051 * (1 + factor);
}

NcclRanks ranks_of(const NcclTest& test) {
  const std::optional<int> counted = ranks_by_count(test);
  if (test.ranks.empty()) {
    return {counted};
  }
  const auto agrees = [&](double ranks) {
    return counted ? ranks == *counted : could_have_run_on(test, ranks);
  };
  const int highest = std::ranges::max(test.ranks, {}, &Rank::number).number;
  if (highest + 1 == std::ssize(test.ranks)) {
    NcclRanks found = whole_list(test);
    if (agrees(found.groups.empty() ? *found.gpus : static_cast<double>(found.groups.front().size()))) {
      return found;
    }
  }
  const bool is_split = std::ranges::any_of(test.ranks, [](const Rank& rank) { return rank.group > 0; });
  const int gpus = counted.value_or(highest + 1);
  if (is_split || gpus <= highest || !agrees(gpus) || std::ssize(test.ranks) > gpus) {
    throw InputError(fmt::format(
        "{} ranks are listed, up to rank {}, and the table's bus bandwidth does not fit them. The lines "
        "of some ranks were cut, or the test ran under NCCL_TESTS_SPLIT; give the whole log",
        test.ranks.size(), highest));
  }
  return {gpus, on_a_host_by_devices(test, gpus), {}, true};
}

}  // namespace lockstep::analysis
