// Release 0.1's names for Ctrl-C.
#pragma once

#include "common/process/interruption.hpp"

namespace lockstep::analysis {

using lockstep::Interrupted;
using lockstep::InterruptionWatch;

}  // namespace lockstep::analysis
