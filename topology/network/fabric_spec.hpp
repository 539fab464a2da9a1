// The scale-out fabric as a user asks for it: the keys under `cluster.fabric`.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/units.hpp"

namespace lockstep {
class Keys;
}

namespace lockstep::topology {

enum class FabricKind { FatTree, RailOptimized, RailOnly, Dragonfly, Torus, File };
constexpr auto names(FabricKind) {
  return std::array{"fat-tree", "rail-optimized", "rail-only", "dragonfly", "torus", "file"};
}

enum class Routing { Adaptive, Ecmp, Spray, NonMinimal };
constexpr auto names(Routing) {
  return std::array{"adaptive", "ecmp", "spray", "non-minimal"};
}

enum class FlowControl { EndToEnd, Pfc };
constexpr auto names(FlowControl) {
  return std::array{"end-to-end", "pfc"};
}

enum class Technology { InfiniBand, Roce };
constexpr auto names(Technology) {
  return std::array{"infiniband", "roce"};
}

/// US dollars apiece.
struct Prices {
  double switch_port = 0;
  double cable = 0;
  double nic = 0;

  bool operator==(const Prices&) const = default;
};

/// The share of each link's rate that other people's traffic takes, by tier.
struct Background {
  double nic = 0;
  double leaf_spine = 0;
  double spine_core = 0;
  double lateral = 0;
  double sites = 0;
};

struct FabricSpec {
  FabricKind kind = FabricKind::FatTree;
  std::optional<std::string> file;

  int switch_ports = 0;
  std::optional<int> spine_ports;
  std::optional<int> nodes_per_leaf;
  std::optional<int> nodes_per_pod;
  double oversubscription = 1;
  std::optional<std::vector<double>> tier_oversubscription;
  std::optional<std::vector<int>> dimensions;

  Routing routing = Routing::Adaptive;
  int flows_per_pair = 1;

  Technology technology = Technology::InfiniBand;
  std::optional<Seconds> base_latency;
  std::optional<Seconds> switch_latency;
  bool sharp = false;

  Prices prices;
  FlowControl flow_control = FlowControl::EndToEnd;
  int planes = 1;
  double spreading_efficiency = 1;
  /// One number stands for every tier between the switches of a site.
  std::variant<double, Background> background;
};

void describe(Keys& keys, Prices& prices);
void describe(Keys& keys, Background& background);
void describe(Keys& keys, FabricSpec& spec);

Background background_of(const FabricSpec& spec);

/// One for each plane. A fabric from a file lists its own cables, and so has no planes.
inline int ports_of_nic(const FabricSpec& spec) {
  return spec.kind == FabricKind::File ? 1 : spec.planes;
}

}  // namespace lockstep::topology
