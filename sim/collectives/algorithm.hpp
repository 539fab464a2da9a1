// The ways of running a collective, by name.
#pragma once

#include <array>

namespace lockstep::sim {

enum class Algorithm { Auto, Ring, Tree, Nvls, NvlsTree, Sharp, Direct };
constexpr auto names(Algorithm) {
  return std::array{"auto", "ring", "tree", "nvls", "nvls-tree", "sharp", "direct"};
}

}  // namespace lockstep::sim
