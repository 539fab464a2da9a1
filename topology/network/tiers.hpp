// The width of the tiers between switches, for fabrics that are generated and for files that list no cables.
#pragma once

#include <vector>

#include "common/errors.hpp"
#include "common/units.hpp"
#include "topology/network/fabric_spec.hpp"

namespace lockstep::topology {

/// Cables that carry a given bandwidth between them. Where that is no whole number of cables, the count is
/// rounded up and the rate trimmed, so that an oversubscription of 7 is exactly 7.
struct Trunk {
  /// `width` is the bandwidth in units of `port_rate`.
  Trunk(double width, ByteRate port_rate);

  int cables;
  ByteRate rate;
};

/// The oversubscription of each of `tiers` tiers of cables between switches, from the leaves up. Notes the
/// settings that find no tier.
std::vector<double> tier_ratios(const FabricSpec& spec, int tiers, Warnings& notes);

}  // namespace lockstep::topology
