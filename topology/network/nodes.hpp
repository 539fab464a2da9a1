// The installed nodes, all alike: what a fabric is built around.
#pragma once

#include "common/units.hpp"
#include "topology/network/scale_up.hpp"

namespace lockstep::topology {

struct Nodes {
  /// A limit on GPUs, and on NICs.
  static constexpr int most_in_a_node = 1024;

  int count = 1;
  /// In each node.
  int gpus = 1;
  int nics = 0;
  ByteRate nic_rate;

  ScaleUp scale_up = ScaleUp::Switch;
  /// A GPU's total, one way.
  ByteRate scale_up_rate;
  /// Between GPUs of different bridged pairs.
  ByteRate pcie_rate;
  /// A multiple of `gpus`. The last domain may be smaller.
  int domain_gpus = 1;

  int all_gpus() const { return count * gpus; }
  int domains() const { return (all_gpus() + domain_gpus - 1) / domain_gpus; }
};

}  // namespace lockstep::topology
