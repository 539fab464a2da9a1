// Which GPU each rank of a job gets.
#pragma once

#include <cstdint>
#include <vector>

#include "common/errors.hpp"
#include "platforms/cluster.hpp"
#include "topology/network/network.hpp"

namespace lockstep::sim {

/// Ranks fill the chosen nodes one after another. Throws an InputError for a `cluster.nodelist` that does not
/// fit the network.
std::vector<topology::GpuId> place_ranks(const platforms::Cluster& cluster, const topology::Network& network,
                                         std::uint64_t seed, Warnings& warnings);

}  // namespace lockstep::sim
