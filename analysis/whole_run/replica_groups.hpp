// The data-parallel groups that fail alone: where they are, and how one of them takes a peer's state.
#pragma once

#include "analysis/scenario/scenario.hpp"
#include "sim/replay/replay.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::analysis {

/// The plan must have several groups. `state` is the size of a checkpoint.
sim::ReplicaGroups replica_groups_of(const Scenario& scenario, Bytes state, sim::ReplayOptions options);

}  // namespace lockstep::analysis
