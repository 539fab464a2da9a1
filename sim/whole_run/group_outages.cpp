#include "sim/whole_run/group_outages.hpp"

#include <algorithm>
#include <numeric>

namespace lockstep::sim {

bool GroupOutages::has_lost(const Fault& fault) const {
  return !down_.empty() && count_up(fault) == 0;
}

bool GroupOutages::outlives(const Fault& fault) const {
  return groups_ && std::ssize(down_) + count_up(fault) < groups_->count;
}

void GroupOutages::lose(const Fault& fault, Seconds detected, Seconds restart) {
  for (const int group : groups_of(fault)) {
    Outage& outage = down_[group];
    outage.detected = std::max(outage.detected, detected);
    outage.length = restart + groups_->transfer;
  }
}

void GroupOutages::await_nodes(const Fault& fault, int nodes, const NodePool& pool, Seconds now) {
  if (!groups_) {
    return;
  }
  std::erase_if(claims_, [&](const Claim& claim) { return claim.met <= now; });
  claims_.push_back({groups_of(fault), nodes});
  // The newest repair may end before older ones, so every claim may now be met sooner.
  int behind = std::accumulate(claims_.begin(), claims_.end(), 0,
                               [](int sum, const Claim& claim) { return sum + claim.nodes; });
  for (Claim& claim : claims_) {
    behind -= claim.nodes;
    claim.met = pool.down_to(behind);
    for (const int group : claim.groups) {
      down_[group].nodes_at = claim.met;
    }
  }
}

void GroupOutages::advance(Seconds now) {
  std::erase_if(down_, [&](const auto& entry) { return entry.second.back() <= now; });
}

Seconds GroupOutages::next_return() const {
  Seconds first = never;
  for (const auto& [group, outage] : down_) {
    first = std::min(first, outage.back());
  }
  return first;
}

Seconds GroupOutages::first_ready() const {
  Seconds first = share() > 0 ? Seconds{} : never;
  for (const auto& [group, outage] : down_) {
    first = std::min(first, outage.ready());
  }
  return first;
}

void GroupOutages::restart_together(Seconds now) {
  std::erase_if(down_, [&](const auto& entry) { return entry.second.ready() <= now; });
}

std::set<int> GroupOutages::groups_of(const Fault& fault) const {
  std::set<int> struck;
  // A switch above the leaves has no nodes of its own, but breaks the connections of some group.
  for (int node = fault.node; groups_ && node < fault.node + std::max(1, fault.nodes); ++node) {
    struck.insert(groups_->of_node[node].begin(), groups_->of_node[node].end());
  }
  return struck;
}

int GroupOutages::count_up(const Fault& fault) const {
  return static_cast<int>(
      std::ranges::count_if(groups_of(fault), [&](int group) { return !down_.contains(group); }));
}

}  // namespace lockstep::sim
