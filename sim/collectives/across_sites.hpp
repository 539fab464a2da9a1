// Collectives whose group spans sites. Each site runs an ordinary algorithm on its own ranks, and the sites
// exchange only what they have reduced or what the others lack. Chunks follow each other through these
// stages, so all stages run at once, and the latency of the long link is paid once for each hop over it.
#pragma once

#include "sim/collectives/choice.hpp"

namespace lockstep::sim {

/// Whether each site runs the collective on its own ranks. The pairs of an all-to-all have nothing to share.
inline bool is_hierarchical(workloads::CollectiveKind kind, const Group& group) {
  return !group.sites.empty() && kind != workloads::CollectiveKind::AllToAll;
}

/// The shape for which a hierarchical collective's algorithm is chosen: that of its largest part.
Shape shape_inside_site(const Group& group);

/// Adds the crossing to a choice for a group that spans sites. A send is a broadcast within a pair.
void add_crossing(Choice& choice, workloads::CollectiveKind kind, Bytes buffer, const Shape& whole,
                  const Protocol& protocol);

/// As AlgorithmModel::traffic, for a choice that has its crossing.
void hierarchical_traffic(const Choice& choice, workloads::CollectiveKind kind, const Group& group,
                          Reducers reducers, TrafficBuilder& builder);

}  // namespace lockstep::sim
