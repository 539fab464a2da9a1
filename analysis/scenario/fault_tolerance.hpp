// What a scenario's failures ask of its layout: room for spares in each rack, and a whole copy of the state
// in each replica group.
#pragma once

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// Comes before the cluster and the plan are resolved.
void make_room_for_recovery(Scenario& scenario);

/// Needs a scenario with failures, and a resolved cluster.
void check_spares(const Scenario& scenario, Problems& problems);

}  // namespace lockstep::analysis
