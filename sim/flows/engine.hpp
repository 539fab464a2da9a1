// SimGrid's engine, which keeps the clock. A process has one for life, and simulations take turns on it.
#pragma once

#include <simgrid/kernel/resource/Model.hpp>

namespace lockstep::sim {

/// Lends the engine to one resource model, with the clock at zero.
class EngineLoan {
 public:
  /// Throws std::logic_error if another model still has it.
  explicit EngineLoan(simgrid::kernel::resource::Model& model);
  ~EngineLoan();

  EngineLoan(const EngineLoan&) = delete;
  EngineLoan& operator=(const EngineLoan&) = delete;

  /// Moves the clock from one of the model's events to the next, until it has none.
  static void run();
};

}  // namespace lockstep::sim
