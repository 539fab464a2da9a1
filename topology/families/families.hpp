// The families of fabric. Each has a file, and a line in the table in families.cpp.
#pragma once

#include "topology/network/fabric.hpp"

namespace lockstep::topology {

/// Builds the fabric, and fills in the sizes that `spec` leaves open. A file decides the number of nodes
/// itself. Throws an InputError that says what would work if the fabric cannot be cabled.
Fabric build_fabric(FabricSpec& spec, const Nodes& nodes);

// These fill in the sizes that `spec` leaves open, and throw InputError for what cannot be cabled.
Fabric fat_tree(FabricSpec& spec, const Nodes& nodes);
Fabric rail_optimized(FabricSpec& spec, const Nodes& nodes);
Fabric rail_only(FabricSpec& spec, const Nodes& nodes);
Fabric dragonfly(FabricSpec& spec, const Nodes& nodes);
Fabric torus(FabricSpec& spec, const Nodes& nodes);
Fabric fabric_from_file(FabricSpec& spec, const Nodes& nodes);

}  // namespace lockstep::topology
