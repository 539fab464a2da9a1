// Release 0.1's name for a channel's algorithms.
#pragma once

#include "sim/replay/channels.hpp"

namespace lockstep::sim {

using Repertoire = AlgorithmTable;

}  // namespace lockstep::sim
