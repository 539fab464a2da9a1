// Release 0.1's way to place a job.
#pragma once

#include "sim/machine/placement.hpp"

namespace lockstep::sim {

inline std::vector<topology::GpuId> place_ranks(const platforms::Cluster& cluster,
                                                const topology::Network& network, std::uint64_t seed,
                                                Warnings& warnings) {
  return allocate(cluster, network, seed, warnings).gpu_of_rank;
}

}  // namespace lockstep::sim
