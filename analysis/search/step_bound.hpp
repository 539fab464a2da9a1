// A lower bound on a training step's time that needs no replay. It follows one pipeline of ranks, priced as
// the replay prices them: a stage cannot start before the first micro-batch reaches it, does its own work no
// faster than with the network to itself, and its last gradients must still travel back to the first stage.
#pragma once

#include "analysis/scenario/scenario.hpp"
#include "common/units.hpp"
#include "sim/machine/machine.hpp"

namespace lockstep::analysis {

enum class Detail {
  /// The model's own work on one micro-batch, times their number. Its cost does not grow with the batch.
  Rough,
  /// Every operation of the step, with the optimizer and the traffic between replicas.
  Full,
};

/// `machine` is the scenario's; it can serve all plans that are placed alike.
Seconds step_time_bound(const Scenario& scenario, sim::Machine& machine, Detail detail);

/// The plan with its stages turned into replicas, and without the choices that only add to its kernels.
workloads::Plan without_pipeline(workloads::Plan plan);

/// A weaker bound, which needs no machine: the time of the model's kernels, shared evenly among the stages.
/// It is the same for all plans that are the same `without_pipeline`.
Seconds kernel_time_bound(const Scenario& scenario);

}  // namespace lockstep::analysis
