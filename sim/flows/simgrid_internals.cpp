#include "sim/flows/simgrid_internals.hpp"

#include <fmt/core.h>
#include <simgrid/version.h>

#include <simgrid/kernel/resource/Action.hpp>
#include <simgrid/kernel/resource/Model.hpp>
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
  void update_constraint_bound(Constraint* constraint, double bound);
  void solve();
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

/// Only a model can own a solver, and only an action can read a variable.
struct Solver::Parts {
  struct Reader final : simgrid::kernel::resource::Action {
    using Action::Action;
    void update_remains_lazy(double /*now*/) override {}
  };

  Parts() { owner.set_maxmin_system(simgrid::kernel::lmm::System::build("maxmin", false)); }

  simgrid::kernel::resource::Model owner{"shares"};
  Reader reader{&owner, 1, false};
};

Solver::Solver() : parts_(std::make_unique<Parts>()), system_(*parts_->owner.get_maxmin_system()) {}

Solver::~Solver() {
  clear();
}

Constraint* Solver::add_constraint(double capacity) {
  if (constraints_used_ == constraints_.size()) {
    constraints_.push_back(system_.constraint_new(nullptr, capacity));
  }
  system_.update_constraint_bound(constraints_[constraints_used_], capacity);
  return constraints_[constraints_used_++];
}

Variable* Solver::add_variable(double weight, double highest_rate, size_t constraints) {
  return variables_.emplace_back(system_.variable_new(nullptr, 1 / weight, highest_rate, constraints));
}

void Solver::attach(Variable* variable, Constraint* constraint, double weight) {
  system_.expand(constraint, variable, weight, true);
}

void Solver::solve() {
  if (!variables_.empty()) {
    system_.solve();
  }
}

double Solver::rate_of(Variable* variable) {
  parts_->reader.set_variable(variable);
  const double rate = parts_->reader.get_rate();
  parts_->reader.set_variable(nullptr);
  return rate;
}

void Solver::clear() {
  for (Variable* variable : variables_) {
    system_.variable_free(variable);
  }
  variables_.clear();
  constraints_used_ = 0;
}

}  // namespace lockstep::sim::simgrid_internals
