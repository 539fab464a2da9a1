// What a job whose sites train apart needs of its placement.
#pragma once

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// Adds a problem if `plan.sync_every` divides the ranks otherwise than the sites do. The scenario's cluster
/// and plan must be resolved.
void check_sites_train_apart(const Scenario& scenario, Problems& problems);

}  // namespace lockstep::analysis
