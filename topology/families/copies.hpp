// Fabrics that are made of copies of another: planes side by side, or sites one after another.
#pragma once

#include "topology/network/fabric.hpp"
#include "topology/network/sites.hpp"

namespace lockstep::topology {

/// Each NIC gets a port in each copy of `plane`.
Fabric in_planes(const Fabric& plane, int planes);

/// Each site gets its own nodes and switches. Names from a file get the site in front, as in "site1-leaf3".
Fabric in_sites(const Fabric& site, const Sites& sites);

}  // namespace lockstep::topology
