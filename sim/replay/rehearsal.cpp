#include "sim/replay/rehearsal.hpp"

#include "sim/replay/ranks.hpp"

namespace lockstep::sim {

Seconds Rehearsal::lone_step() {
  if (!lone_step_) {
    lone_step_ = step_with(1);
  }
  return *lone_step_;
}

double Rehearsal::exposure() {
  return step_with(2) / lone_step() - 1;
}

Seconds Rehearsal::step_with(double stretch) {
  network_.rehearse(stretch);
  const Seconds step = run_ranks(setup_, folding_, network_, {}).time;
  network_.rehearse(std::nullopt);
  return step;
}

}  // namespace lockstep::sim
