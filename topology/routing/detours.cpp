#include "topology/routing/detours.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep::topology {

void Detours::add(int group, int other_group, LinkId link, double width) {
  hops_[group][other_group] = {link, width};
  hops_[other_group][group] = {link + 1, width};
  ends_[link] = {group, other_group, width};
  ends_[link + 1] = {other_group, group, width};
}

bool Detours::spread(std::vector<LinkLoad>& loads) {
  bool detoured = false;
  for (const auto& [link, weight] : loads) {
    const auto direct = ends_.find(link);
    if (direct == ends_.end()) {
      sum_.add(link, weight);
      continue;
    }
    std::vector<std::pair<Hop, Hop>> detours;
    double width = direct->second.width;
    for (const auto& [via, out] : hops_[direct->second.from]) {
      if (const auto on = hops_[via].find(direct->second.to); on != hops_[via].end()) {
        detours.emplace_back(out, on->second);
        width += std::min(out.width, on->second.width);
      }
    }
    sum_.add(link, weight * direct->second.width / width);
    for (const auto& [out, on] : detours) {
      const double share = weight * std::min(out.width, on.width) / width;
      sum_.add(out.link, share);
      sum_.add(on.link, share);
      detoured = true;
    }
  }
  loads.clear();
  sum_.move_to(loads);
  return detoured;
}

bool Detours::balance(std::vector<LinkLoad>& loads) {
  std::vector<LinkLoad> detoured = loads;
  spread(detoured);
  std::map<LinkId, std::pair<double, double>> both_ways;
  for (const auto& [link, weight] : loads) {
    both_ways[link].first += weight;
  }
  for (const auto& [link, weight] : detoured) {
    both_ways[link].second += weight;
  }
  const auto busiest_with = [&](double share) {
    double busiest = 0;
    for (const auto& [link, ends] : ends_) {
      if (const auto load = both_ways.find(link); load != both_ways.end()) {
        busiest = std::max(busiest, std::lerp(load->second.first, load->second.second, share) / ends.width);
      }
    }
    return busiest;
  };
  // The busiest link's load is convex in the share, so this stops at its least.
  constexpr double step = 1.0 / 64;
  double share = 0;
  while (share < 1 && busiest_with(share + step) < busiest_with(share) * (1 - 1e-9)) {
    share += step;
  }
  if (share > 0) {
    loads.clear();
    for (const auto& [link, weights] : both_ways) {
      loads.push_back({link, rounded(std::lerp(weights.first, weights.second, share))});
    }
  }
  return share > 0;
}

}  // namespace lockstep::topology
