// How GPUs and links are numbered, and the part that a link plays.
#pragma once

namespace lockstep::topology {

/// GPUs are numbered through the installed machine, node by node.
using GpuId = int;
using LinkId = int;

enum class LinkRole {
  /// Between the GPUs of one domain: NVLink, a mesh, PCIe.
  ScaleUp,
  /// Between a NIC and its switch.
  Nic,
  /// Between switches.
  Fabric,
};

}  // namespace lockstep::topology
