// The shape of a torus, of switches or of chips.
#pragma once

#include <vector>

namespace lockstep::topology {

/// Three sides, shortest first, of nearly a cube with `count` places. It has a few more where `count` has
/// only lopsided factors.
std::vector<int> near_cube(int count);

/// The mean number of hops between two different places of a torus with these sides.
double mean_torus_hops(const std::vector<int>& sides);

}  // namespace lockstep::topology
