#include "sim/flows/simgrid_internals.hpp"

#include <fmt/core.h>
#include <simgrid/version.h>

#include <string_view>

#include "common/errors.hpp"

static_assert(SIMGRID_VERSION >= 33200 && SIMGRID_VERSION < 40200,
              "The declarations below match SimGrid 3.32 to 4.1. For another release, compare them with its "
              "src/kernel/lmm/System.hpp and src/kernel/EngineImpl.hpp, and then widen this range.");

// None of these members is virtual and no object is made here, so the layout of the classes does not matter.
namespace simgrid::kernel {

class EngineImpl {
 public:
  static double now_;  // NOLINT(readability-identifier-naming)
};

class lmm::System {
 public:
  static System* build(std::string_view solver_name, bool selective_update);
  Constraint* constraint_new(resource::Resource* id, double bound_value);
  Variable* variable_new(resource::Action* id, double sharing_penalty, double bound, size_t constraints);
  void variable_free(Variable* variable);
  void expand(Constraint* constraint, Variable* variable, double weight, bool force_creation);
};

}  // namespace simgrid::kernel

namespace lockstep::sim::simgrid_internals {

void check_version() {
  int major = 0;
  int minor = 0;
  int patch = 0;
  sg_version_get(&major, &minor, &patch);
  if (major != SIMGRID_VERSION_MAJOR || minor != SIMGRID_VERSION_MINOR) {
    throw RunError(fmt::format("Lockstep was built for SimGrid {}.{}, but {}.{} was loaded; build it again",
                               SIMGRID_VERSION_MAJOR, SIMGRID_VERSION_MINOR, major, minor));
  }
}

void reset_clock() {
  simgrid::kernel::EngineImpl::now_ = 0;
}

Solver* new_solver() {
  return Solver::build("maxmin", true);
}

Constraint* add_constraint(Solver& solver, double capacity) {
  return solver.constraint_new(nullptr, capacity);
}

Variable* add_variable(Solver& solver, Action* action, double weight, double highest_rate,
                       size_t constraints) {
  return solver.variable_new(action, 1 / weight, highest_rate, constraints);
}

void remove_variable(Solver& solver, Variable* variable) {
  solver.variable_free(variable);
}

void attach(Solver& solver, Variable* variable, Constraint* constraint, double weight) {
  solver.expand(constraint, variable, weight, true);
}

}  // namespace lockstep::sim::simgrid_internals
