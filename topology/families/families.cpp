#include "topology/families/families.hpp"

#include <fmt/core.h>

#include <array>

#include "common/input/keys.hpp"
#include "common/names.hpp"

namespace lockstep::topology {
namespace {

struct Family {
  Fabric (*build)(FabricSpec&, const Nodes&);
  /// Whether it is built of leaves and spines, to which the keys about pods and tiers apply.
  bool has_spines;
};

/// In the order of FabricKind.
constexpr std::array<Family, names(FabricKind{}).size()> families = {{
    {fat_tree, true},
    {rail_optimized, true},
    {rail_only, true},
    {dragonfly, true},
    {torus, false},
    {fabric_from_file, false},
}};

/// These are warnings, not refusals, so that a sweep can vary the kind or the routing of one scenario.
void note_unused_keys(const FabricSpec& spec, const Family& family, Warnings& notes) {
  const bool from_file = spec.kind == FabricKind::File;
  const auto note_if = [&](bool unused, const char* key) {
    if (unused) {
      notes.push_back(
          fmt::format("cluster.fabric.{} has no effect on a fabric of kind {}", key, name_of(spec.kind)));
    }
  };
  note_if(spec.dimensions && spec.kind != FabricKind::Torus, "dimensions");
  note_if(spec.nodes_per_leaf && from_file, "nodes_per_leaf");
  note_if(spec.switch_ports != defaults<FabricSpec>().switch_ports && from_file, "switch_ports");
  note_if(spec.nodes_per_pod && !family.has_spines, "nodes_per_pod");
  note_if(spec.spine_ports && !family.has_spines, "spine_ports");
  note_if(spec.tier_oversubscription && spec.kind == FabricKind::Torus, "tier_oversubscription");
  note_if(spec.file && !from_file, "file");
  if (spec.flows_per_pair > 1 && spec.routing == Routing::Adaptive) {
    notes.emplace_back("cluster.fabric.flows_per_pair has no effect under adaptive routing");
  }
}

}  // namespace

Fabric build_fabric(FabricSpec& spec, const Nodes& nodes) {
  const Family& family = families[static_cast<size_t>(spec.kind)];
  Fabric fabric;
  if (nodes.nics == 0 && spec.kind != FabricKind::File) {
    fabric.first_nic.resize(nodes.count + 1);
  } else {
    fabric = family.build(spec, nodes);
  }
  note_unused_keys(spec, family, fabric.notes);
  return fabric;
}

}  // namespace lockstep::topology
