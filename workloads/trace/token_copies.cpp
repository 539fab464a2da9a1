#include "workloads/trace/token_copies.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep::workloads {
namespace {

/// The chance that `draws` different items out of `items` are none of `avoided` given ones.
double chance_of_missing(double items, double avoided, int draws) {
  double chance = 1;
  for (int drawn = 0; drawn < draws && chance > 0; ++drawn) {
    chance *= std::max(0.0, 1 - avoided / (items - drawn));
  }
  return chance;
}

}  // namespace

double holders_reached(const TokenRouting& routing, double holders) {
  const double per_group = static_cast<double>(routing.experts) / routing.groups;
  const double candidates = per_group * routing.top_groups;
  const auto groups_held = static_cast<int>(std::lround(routing.groups / holders));
  if (groups_held <= 1 || routing.top_groups == routing.groups) {
    // Only the holders inside the chosen groups can be reached.
    const double eligible = holders * routing.top_groups / routing.groups;
    return eligible * (1 - chance_of_missing(candidates, candidates / eligible, routing.top_k));
  }
  // A holder has several groups. How many of those were chosen follows a hypergeometric distribution.
  const auto log_choices = [](double items, double chosen) {
    return std::lgamma(items + 1) - std::lgamma(chosen + 1) - std::lgamma(items - chosen + 1);
  };
  const int others = routing.groups - groups_held;
  double reached = 0;
  for (int chosen = std::max(1, routing.top_groups - others);
       chosen <= std::min(groups_held, routing.top_groups); ++chosen) {
    const double chance =
        std::exp(log_choices(groups_held, chosen) + log_choices(others, routing.top_groups - chosen) -
                 log_choices(routing.groups, routing.top_groups));
    reached += chance * (1 - chance_of_missing(candidates, chosen * per_group, routing.top_k));
  }
  return holders * reached;
}

}  // namespace lockstep::workloads
