// A scale-out fabric as built: its switches, the cables between them, and where each NIC plugs in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/units.hpp"
#include "topology/network/fabric_spec.hpp"
#include "topology/network/nodes.hpp"

namespace lockstep::topology {

/// Switches, NICs and GPUs share one numbering in a Network. The switches come first.
using DeviceId = int;
using CableId = int;

/// Full duplex.
struct Cable {
  DeviceId a = 0;
  DeviceId b = 0;
  /// As designed, each way.
  ByteRate rate;
  /// The share of the rate that is left: 0 for a dead cable.
  double health = 1;
  /// One way. That of a cable inside a site is counted with its switch.
  Seconds latency;

  bool alive() const { return health > 0; }
  ByteRate capacity() const { return rate * health; }
};

struct Switch {
  /// 0 for a leaf, 1 for a spine, 2 for a core.
  int level = 0;
  /// Among the switches of its level.
  int number = 0;
};

struct NicPort {
  DeviceId leaf = 0;
  ByteRate rate;
};

struct Fabric {
  /// Every leaf stands before every other switch.
  std::vector<Switch> switches;
  std::vector<Cable> cables;
  /// Node n has the NICs from first_nic[n] up to first_nic[n + 1].
  std::vector<int> first_nic{0};
  std::vector<NicPort> nics;

  /// Empty where the names are "node0", "leaf0" and so on.
  std::vector<std::string> node_names;
  std::vector<std::string> switch_names;
  /// What the cables between switches of one level are called; "leaf-leaf" and so on if empty.
  std::string lateral_tier;
  /// The fastest NIC's rate, if a file gave the rate of every cable.
  std::optional<ByteRate> stated_nic_rate;
  /// What was assumed, and the settings that have no effect on this fabric.
  Warnings notes;
  /// Each NIC has a port on each plane. `nics` and `first_nic` count ports, and a NIC's stand side by side.
  int planes = 1;
  /// The first node of each of Slurm's blocks, if it has any. No scale-up domain reaches across a block's
  /// edge.
  std::vector<int> block_starts;
  /// A file gave every cable, so no setting thinned them.
  bool lists_cables = false;
  /// Each site has an equal run of the nodes, and switches of its own.
  int sites = 1;
  /// Their ends are the numbers of sites.
  std::vector<Cable> site_cables;

  int nodes() const { return static_cast<int>(first_nic.size()) - 1; }
  /// In any one node, each counted once whatever its ports.
  int most_nics() const;

  /// Returns the first of `count` new switches.
  DeviceId add_switches(int level, int count);
  void connect(DeviceId a, DeviceId b, ByteRate rate, int count = 1);
  /// Ends the node whose NICs have just been added.
  void close_node() { first_nic.push_back(static_cast<int>(nics.size())); }

 private:
  std::vector<int> switches_at_level_;
};

/// Throws an InputError if there are absurdly many.
void check_cable_count(size_t cables);

/// "leaf", "spine", "core", ...
std::string level_name(int level);

}  // namespace lockstep::topology
