// Release 0.1's name for the folded network.
#pragma once

#include "sim/replay/folded_network.hpp"

namespace lockstep::sim {

using Network = FoldedNetwork;

}  // namespace lockstep::sim
