#include "topology/families/families.hpp"

namespace lockstep::topology {

Fabric fabric_from_file(FabricSpec&, const Nodes&) {
  throw InputError("cluster.fabric.kind: this build cannot read fabrics from files");
}

}  // namespace lockstep::topology
