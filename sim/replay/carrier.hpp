// Whatever gives transfers their times: the folded network, or a rehearsal's table.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "common/units.hpp"

namespace lockstep::sim {

/// A `flow` is a class of Folding::flows.
class Carrier {
 public:
  virtual ~Carrier() = default;

  /// Starts a transfer whose ranks are all ready at `start`. Returns its end if nothing can disturb it, and
  /// otherwise reports it later.
  virtual std::optional<Seconds> transfer(int flow, int exchange, Seconds start) = 0;

  /// The time of each of a flow's exchanges, if nothing can disturb any of them.
  virtual std::vector<std::pair<int, Seconds>> undisturbed_times(int flow) const = 0;
  /// Counts the bytes of such transfers, which then need not be started.
  virtual void count(int flow, int exchange, double times) = 0;
};

}  // namespace lockstep::sim
