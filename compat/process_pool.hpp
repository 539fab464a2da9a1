// Release 0.1's names for the pool of processes.
#pragma once

#include "common/process/pool.hpp"

namespace lockstep::analysis {

using lockstep::attempt;
using lockstep::PoolOptions;
using lockstep::run_in_children;
using lockstep::Task;
using lockstep::TaskOutcome;
using lockstep::TaskReceiver;

}  // namespace lockstep::analysis
