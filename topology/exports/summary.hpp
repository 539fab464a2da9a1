// What a scale-out fabric is made of, how far and wide it is, and what it costs.
#pragma once

#include <string>
#include <vector>

#include "common/progress.hpp"
#include "topology/network/fabric_spec.hpp"
#include "topology/network/network.hpp"

namespace lockstep::topology {

/// Counts and costs are of all that is installed; bandwidths and hops are of what is alive.
struct Summary {
  struct Level {
    std::string name;
    int switches = 0;
  };

  struct Tier {
    std::string name;
    int cables = 0;
    /// Of all its cables, one way.
    ByteRate bandwidth;
  };

  /// US dollars.
  struct Cost {
    double switches = 0;
    double cables = 0;
    double nics = 0;

    double total() const { return switches + cables + nics; }
  };

  int switches = 0;
  /// The NICs' and those between switches.
  int cables = 0;
  /// From the leaves up.
  std::vector<Level> levels;
  std::vector<Tier> tiers;

  /// The most that the first half of the nodes can send to the second, and what their NICs alone would allow.
  ByteRate bisection;
  ByteRate full_bisection;

  /// Switches on a shortest path, over the pairs of NICs that the fabric joins.
  int most_hops = 0;
  double mean_hops = 0;

  Cost cost;
};

Summary summarize(const Network& network, const Prices& prices, const Progress& progress = {});

}  // namespace lockstep::topology
