// Release 0.1's name for what a replay is made of.
#pragma once

#include "sim/replay/approximation.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

using Job = ReplaySetup;

}  // namespace lockstep::sim
