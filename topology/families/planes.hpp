// A fabric of several planes: separate copies of one fabric, with a port of every NIC on each.
#pragma once

#include "topology/network/fabric.hpp"

namespace lockstep::topology {

/// The switches of each level are numbered plane by plane.
Fabric in_planes(const Fabric& plane, int planes);

}  // namespace lockstep::topology
