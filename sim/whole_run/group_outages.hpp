// The replica groups that are down at the moment, and when each is back.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "sim/whole_run/faults.hpp"
#include "sim/whole_run/node_pool.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

/// In a job without replica groups, none is ever down.
class GroupOutages {
 public:
  /// `groups` must outlive it.
  explicit GroupOutages(const std::optional<ReplicaGroups>& groups) : groups_(groups) {}

  /// Of the groups, those that are up.
  double share() const { return groups_ ? 1 - static_cast<double>(down_.size()) / groups_->count : 1; }
  /// Whether all of the fault's groups are down already.
  bool has_lost(const Fault& fault) const;
  /// Whether some group is up that the fault does not strike.
  bool outlives(const Fault& fault) const;

  /// The fault's groups can restart from `detected` on, and then take a peer's state.
  void lose(const Fault& fault, Seconds detected, Seconds restart);
  /// They first need so many nodes. Groups get the nodes that return in the order in which they asked.
  void await_nodes(const Fault& fault, int nodes, const NodePool& pool, Seconds now);
  void advance(Seconds now);
  Seconds next_return() const;

  /// From when some group has its nodes.
  Seconds first_ready() const;
  /// The whole job restarts, with every group that has its nodes.
  void restart_together(Seconds now);

 private:
  struct Outage {
    Seconds detected;
    Seconds nodes_at;
    /// The restart and the transfer.
    Seconds length;

    Seconds ready() const { return std::max(detected, nodes_at); }
    Seconds back() const { return ready() + length; }
  };

  struct Claim {
    std::set<int> groups;
    int nodes = 0;
    Seconds met = never;
  };

  std::set<int> groups_of(const Fault& fault) const;
  /// How many of the fault's groups are up.
  int count_up(const Fault& fault) const;

  const std::optional<ReplicaGroups>& groups_;
  std::map<int, Outage> down_;
  /// Oldest first.
  std::vector<Claim> claims_;
};

}  // namespace lockstep::sim
