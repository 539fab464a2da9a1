#include "sim/whole_run/group_outages.hpp"

#include <algorithm>

namespace lockstep::sim {

bool GroupOutages::has_lost(const Fault& fault) const {
  return !down_.empty() && struck_by(fault).empty();
}

bool GroupOutages::outlives(const Fault& fault) const {
  return groups_ && std::ssize(down_) + std::ssize(struck_by(fault)) < groups_->count;
}

void GroupOutages::lose(const Fault& fault, Seconds ready, Seconds restart) {
  for (const int group : groups_ ? struck_by(fault) : std::set<int>{}) {
    down_[group] = {ready, ready + restart + groups_->transfer};
  }
}

void GroupOutages::advance(Seconds now) {
  std::erase_if(down_, [&](const auto& entry) { return entry.second.back <= now; });
}

Seconds GroupOutages::next_return() const {
  Seconds first = never;
  for (const auto& [group, outage] : down_) {
    first = std::min(first, outage.back);
  }
  return first;
}

Seconds GroupOutages::first_ready() const {
  Seconds first = share() > 0 ? Seconds{} : never;
  for (const auto& [group, outage] : down_) {
    first = std::min(first, outage.ready);
  }
  return first;
}

void GroupOutages::restart_together(Seconds now) {
  std::erase_if(down_, [&](const auto& entry) { return entry.second.ready <= now; });
}

std::set<int> GroupOutages::struck_by(const Fault& fault) const {
  std::set<int> struck;
  // A switch above the leaves has no nodes of its own, but breaks the connections of some group.
  for (int node = fault.node; node < fault.node + std::max(1, fault.nodes); ++node) {
    for (const int group : groups_->of_node[node]) {
      if (!down_.contains(group)) {
        struck.insert(group);
      }
    }
  }
  return struck;
}

}  // namespace lockstep::sim
