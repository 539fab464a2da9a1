#include "topology/families/families.hpp"

#include <fmt/core.h>

#include <array>

#include "common/input/keys.hpp"
#include "common/names.hpp"
#include "topology/families/copies.hpp"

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
void note_unused_keys(const FabricSpec& spec, const Family& family, Fabric& fabric) {
  Warnings& notes = fabric.notes;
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
  note_if(spec.planes > 1 && from_file, "planes");
  if (spec.flows_per_pair > 1 && spec.routing != Routing::Ecmp) {
    notes.push_back(
        fmt::format("cluster.fabric.flows_per_pair has no effect under {} routing", name_of(spec.routing)));
  }
  if (spec.routing == Routing::NonMinimal && fabric.lateral_tier != "global" && !from_file) {
    notes.emplace_back(
        "cluster.fabric.routing is non-minimal, but only a dragonfly of several groups has detours, so it "
        "acts as adaptive");
  }
}

}  // namespace

Fabric build_fabric(FabricSpec& spec, const Nodes& nodes) {
  const Family& family = families[static_cast<size_t>(spec.kind)];
  Fabric fabric;
  if (nodes.nics == 0 && spec.kind != FabricKind::File) {
    fabric.first_nic.resize(nodes.count + 1);
  } else if (spec.planes > 1 && spec.kind != FabricKind::File) {
    Nodes with_one_port = nodes;
    with_one_port.nic_rate = nodes.nic_rate / spec.planes;
    fabric = in_planes(family.build(spec, with_one_port), spec.planes);
  } else {
    fabric = family.build(spec, nodes);
  }
  note_unused_keys(spec, family, fabric);
  return fabric;
}

}  // namespace lockstep::topology
