// The replica groups that are down at the moment, and when each is back.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "sim/whole_run/faults.hpp"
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

  /// The fault's groups have their nodes again at `ready`, and then restart and take a peer's state.
  void lose(const Fault& fault, Seconds ready, Seconds restart);
  void advance(Seconds now);
  Seconds next_return() const;

  /// From when some group has its nodes.
  Seconds first_ready() const;
  /// The whole job restarts, with every group that has its nodes.
  void restart_together(Seconds now);

 private:
  struct Outage {
    Seconds ready;
    Seconds back;
  };

  /// Those of the fault's groups that are up.
  std::set<int> struck_by(const Fault& fault) const;

  const std::optional<ReplicaGroups>& groups_;
  std::map<int, Outage> down_;
};

}  // namespace lockstep::sim
