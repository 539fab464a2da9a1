// One design: as many of its GPUs as the budget buys, the best plan on them, and what that trains.
#pragma once

#include "analysis/sweep/points.hpp"
#include "analysis/sweep/sweep.hpp"

namespace lockstep::analysis {

/// Throws the InputError of a mistake that would spoil every design.
void check_designs(const Sweep& sweep);

/// Makes each point of the sweep a design. The sweep must outlive it.
PointWork design_work(const Sweep& sweep);

}  // namespace lockstep::analysis
