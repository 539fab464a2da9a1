// How the GPUs of one domain are joined to each other.
#pragma once

#include <array>

namespace lockstep::topology {

enum class ScaleUp {
  /// Every GPU has a port on a non-blocking switch, as with NVSwitch.
  Switch,
  /// A direct link between every two GPUs of a node.
  Mesh,
  /// A bridge within each pair of GPUs, and PCIe between the pairs.
  Pairs,
  Pcie,
  /// A 3-D torus of chips, as in a TPU slice.
  Torus,
};
constexpr auto names(ScaleUp) {
  return std::array{"switch", "mesh", "pairs", "pcie", "torus"};
}

}  // namespace lockstep::topology
