// Release 0.1's name for a whole run.
#pragma once

#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

using Job = RunSpec;

}  // namespace lockstep::sim
