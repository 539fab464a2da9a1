// The families of fabric. Each has a file, and a line in the table in topology/fabric.cpp.
// They fill in the sizes that `spec` leaves open, and throw InputError for what cannot be cabled.
#pragma once

#include "topology/fabric.hpp"

namespace lockstep::topology {

Fabric fat_tree(FabricSpec& spec, const Nodes& nodes);
Fabric rail_optimized(FabricSpec& spec, const Nodes& nodes);
Fabric rail_only(FabricSpec& spec, const Nodes& nodes);
Fabric dragonfly(FabricSpec& spec, const Nodes& nodes);
Fabric torus(FabricSpec& spec, const Nodes& nodes);
Fabric fabric_from_file(FabricSpec& spec, const Nodes& nodes);

}  // namespace lockstep::topology
