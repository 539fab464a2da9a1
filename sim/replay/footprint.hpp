// From the links that one channel crosses to those that its whole class crosses in the folded network.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/flows/flows.hpp"
#include "sim/replay/folding.hpp"

namespace lockstep::sim {

/// The links that a transfer crosses, and how it bears on others there.
struct Footprint {
  /// A link that leaves a NIC, and the connections that it opens there.
  struct Sender {
    int link = 0;
    double connections = 0;
  };

  /// The tightest is first.
  std::vector<Flows::Use> held;
  std::vector<Flows::Use> watched;
  /// Its pairs do not wait for each other, so it is a flow for each held link.
  bool independent = false;
  /// Through its busiest NIC, or its busiest port if it has no NIC.
  double connections = 1;
  std::vector<Sender> senders;
  /// Under priority flow control, the links that it would fill first, and those on which its traffic would
  /// then wait.
  std::vector<int> bottlenecks;
  std::vector<int> queues;
  /// As Flows::Route::identity, for its first flow. The others have the numbers that follow.
  std::uint64_t identity = 0;
  /// As JobTraffic::precedence.
  double precedence = 1;
};

/// Of a class of channels, with `joint` as their joint pattern of index `pattern`.
Footprint footprint_of(std::span<const int> members, size_t pattern, const Pattern& joint,
                       const Channels& channels, const Partition& link_classes,
                       const std::vector<topology::Link>& links);

}  // namespace lockstep::sim
