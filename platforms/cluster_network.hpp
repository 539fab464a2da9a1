// The network of a cluster, with its slow and dead parts.
#pragma once

#include "platforms/cluster.hpp"
#include "platforms/degraded.hpp"
#include "topology/network/network.hpp"

namespace lockstep::platforms {

/// `cluster` is resolved. Throws an InputError that lists the names in `degraded` that the network lacks.
topology::Network build_network(const Cluster& cluster, const Degraded& degraded);

}  // namespace lockstep::platforms
