// The fabric as adaptive routing sees it. Switches above the leaves that serve the same switches below are
// interchangeable, and merge into a pool; the cables between two pools become one. So a fat tree of any
// size becomes a tree.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topology/graph/graph.hpp"
#include "topology/network/network.hpp"

namespace lockstep::topology {

/// How well a routing fills parallel cables. The initial values are perfect.
struct Spreading {
  /// The share of its rate that each cable after the first adds.
  double efficiency = 1;
  /// Set if every cable is offered the same traffic, however slow it is: the most that the slowest can be
  /// offered, as a multiple of its rate.
  std::optional<double> blind_overload;
};

struct Pools {
  struct Bundle {
    /// The pools at the ends `a` and `b` of `member`, which is one of its cables.
    int a = 0;
    int b = 0;
    CableId member = 0;
    /// Of the cables that are alive; more than zero.
    ByteRate capacity;
    /// False if what lies behind it can never fill it.
    bool can_limit = true;
    int cables = 0;
    /// The share of `capacity` that the routing can fill.
    double efficiency = 1;
    /// Its claim on traffic that has a choice of bundles.
    double width = 0;
  };

  /// The switches of each pool, lower pools first. A leaf is a pool alone, and keeps its number.
  std::vector<std::vector<DeviceId>> members;
  std::vector<Bundle> bundles;

  /// Its switches as a hostlist: "spine[0-31]".
  std::string name(int pool, const Network& network) const;

  /// An edge for each bundle. Their links are numbered in pairs from `first_link`.
  Graph graph(LinkId first_link = 0) const;
};

/// Switches merge as they were designed, so that degraded cables change only capacities.
Pools pool_switches(const Network& network, const Spreading& spreading = {});

}  // namespace lockstep::topology
