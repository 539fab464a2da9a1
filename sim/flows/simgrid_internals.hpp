// The two parts of SimGrid that its library exports but its installed headers do not declare: the max-min
// solver, and the clock. Nothing else in Lockstep relies on SimGrid's internals.
#pragma once

#include <simgrid/forward.h>
#include <cstddef>

namespace lockstep::sim::simgrid_internals {

using Action = simgrid::kernel::resource::Action;
using Constraint = simgrid::kernel::lmm::Constraint;
using Solver = simgrid::kernel::lmm::System;
using Variable = simgrid::kernel::lmm::Variable;

/// Throws RunError unless the library that was loaded is the release that Lockstep was compiled for.
void check_version();

/// Sets the clock back to zero, so that the rounding of times does not depend on earlier simulations. No
/// action or timer may be pending.
void reset_clock();

/// A solver that updates only what a change affects. The model that it is given to frees it.
Solver* new_solver();
Constraint* add_constraint(Solver& solver, double capacity);
/// Where it is not held to `highest_rate`, its rate is in proportion to `weight`. `constraints` is how many
/// it will be attached to.
Variable* add_variable(Solver& solver, Action* action, double weight, double highest_rate,
                       size_t constraints);
void remove_variable(Solver& solver, Variable* variable);
void attach(Solver& solver, Variable* variable, Constraint* constraint, double weight);

}  // namespace lockstep::sim::simgrid_internals
