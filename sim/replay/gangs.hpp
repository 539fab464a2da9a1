// Gangs: ranks that meet in collectives so often that none can get far ahead, such as a tensor-parallel
// group. The approximation replays each gang as one rank, which is as slow as the slowest.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// Joins the classes of `exact` that have members in one gang. The channels between the same gangs then form
/// a class, and so do the links that the same classes load alike.
Folding fold_gangs(const ReplaySetup& setup, const Folding& exact);

/// For each class of channels, whether its members meet different rivals, as they do under ECMP. The lucky
/// members then stay on their links for as long as the slowest, and may hold up others that they would not.
std::vector<bool> unlike_routes(const Channels& channels, const Folding& folding);

}  // namespace lockstep::sim
