// Gangs: ranks that meet in collectives so often that none can get far ahead, such as a tensor-parallel
// group. The approximation takes a gang through its program as one rank, and the channels between the same
// gangs form one class.
//
// A tight gang has one clock, which keeps the pace of its slowest member, and each class of channels is one
// flow. That overstates a step where members take turns to be the slowest, or meet different rivals.
//
// In a loose gang, each member keeps its own clock, and each channel (a strand) starts when its own ranks are
// ready. Strands either have flows of their own, or take as long as the one that they share. The gang still
// goes on only when all have ended, so a member that is far ahead meets the traffic of a later time.
#pragma once

#include "sim/replay/folding.hpp"
#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// Joins the classes of `exact` into tight gangs. The links that the same flows load alike form a class.
Folding fold_gangs(const ReplaySetup& setup, const Folding& exact);

/// For each class of channels between tight gangs, whether its members meet different rivals, as they do
/// under ECMP. In one flow, the lucky ones would stay on their links for as long as the slowest.
std::vector<bool> unlike_routes(const Channels& channels, const Folding& folding);

/// Each group gets a flow of its own. So does each pair, unless the pairs between two gangs have routes that
/// are alike.
void loosen_gangs(const ReplaySetup& setup, const Folding& exact, const std::vector<bool>& is_unlike,
                  Folding& folding);

}  // namespace lockstep::sim
