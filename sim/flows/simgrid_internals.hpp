// The two parts of SimGrid that its library exports but its installed headers do not declare: the max-min
// solver, and the clock. Nothing else in Lockstep relies on SimGrid's internals.
#pragma once

#include <simgrid/forward.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace lockstep::sim::simgrid_internals {

using Constraint = simgrid::kernel::lmm::Constraint;
using Variable = simgrid::kernel::lmm::Variable;

/// Throws RunError unless the library that was loaded is the release that Lockstep was compiled for.
void check_version();

/// Sets the clock back to zero, so that the rounding of times does not depend on earlier simulations. No
/// action or timer may be pending.
void reset_clock();

/// SimGrid's max-min solver, for one small problem after another.
class Solver {
 public:
  Solver();
  ~Solver();

  Constraint* add_constraint(double capacity);
  /// Where it is not held to `highest_rate`, its rate is in proportion to `weight`. `constraints` is how many
  /// it will be attached to, and must be at least one.
  Variable* add_variable(double weight, double highest_rate, size_t constraints);
  void attach(Variable* variable, Constraint* constraint, double weight);

  void solve();
  double rate_of(Variable* variable);

  /// Makes ready for the next problem.
  void clear();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  simgrid::kernel::lmm::System& system_;
  std::vector<Variable*> variables_;
  /// SimGrid never frees a constraint before its solver, so they are used again.
  std::vector<Constraint*> constraints_;
  size_t constraints_used_ = 0;
};

}  // namespace lockstep::sim::simgrid_internals
