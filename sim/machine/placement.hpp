// A job's allocation: which of the installed machine's GPUs each of its ranks gets.
#pragma once

#include <cstdint>
#include <vector>

#include "common/errors.hpp"
#include "platforms/cluster.hpp"
#include "topology/network/network.hpp"

namespace lockstep::sim {

struct Allocation {
  std::vector<topology::GpuId> gpu_of_rank;
  /// Those that the job's segments pass over, in the domains that it uses.
  int idle_gpus = 0;
};

/// Throws an InputError for a `cluster.nodelist` or a `cluster.segment_gpus` that does not fit the network.
Allocation allocate(const platforms::Cluster& cluster, const topology::Network& network, std::uint64_t seed,
                    Warnings& warnings);

}  // namespace lockstep::sim
