#include "workloads/trace/token_copies.hpp"

#include <algorithm>
#include <vector>

namespace lockstep::workloads {
namespace {

/// The chance that `draws` different items out of `items` are none of `avoided` given ones. A fraction of a
/// draw is one that is made only that often.
double chance_of_missing(double items, double avoided, double draws) {
  double chance = 1;
  for (int drawn = 0; drawn < draws && chance > 0; ++drawn) {
    chance *= 1 - std::min(1.0, avoided / (items - drawn)) * std::min(1.0, draws - drawn);
  }
  return chance;
}

/// The router prefers the groups of a token's best experts. So those come in the order of their scores, each
/// from a new group or an old one, until the limit allows no new one.
double groups_reached(const TokenRouting& routing) {
  // Far above any real router's, and enough to reach the limit.
  constexpr int most_draws = 1024;
  const int draws = std::min(routing.top_k, most_draws);
  const double per_group = static_cast<double>(routing.experts) / routing.groups;
  std::vector<double> chance_of_count(std::min(routing.top_groups, draws) + 1);
  chance_of_count[0] = 1;
  double mean = 0;
  for (int drawn = 0; drawn < draws; ++drawn) {
    for (int count = static_cast<int>(chance_of_count.size()) - 2; count >= 0; --count) {
      const double of_new = std::min(1.0, (routing.groups - count) * per_group / (routing.experts - drawn));
      const double moved = chance_of_count[count] * of_new;
      chance_of_count[count] -= moved;
      chance_of_count[count + 1] += moved;
      mean += moved;
    }
  }
  return mean;
}

}  // namespace

double holders_reached(const TokenRouting& routing, double holders) {
  const auto among = [](double items, double parts, double draws) {
    return parts * (1 - chance_of_missing(items, items / parts, draws));
  };
  if (routing.top_groups == routing.groups) {
    return among(routing.experts, holders, routing.top_k);
  }
  const double groups = groups_reached(routing);
  if (holders <= routing.groups) {
    return among(routing.groups, holders, groups);
  }
  return groups *
         among(1.0 * routing.experts / routing.groups, holders / routing.groups, routing.top_k / groups);
}

}  // namespace lockstep::workloads
