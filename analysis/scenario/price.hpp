// What a cluster's GPUs cost to rent.
#pragma once

#include <optional>

#include "platforms/cluster.hpp"

namespace lockstep::analysis {

/// In US dollars: the cluster's own price, or else its GPU's, if either has one.
inline std::optional<double> price_per_gpu_hour(const platforms::Cluster& cluster) {
  return cluster.price_per_gpu_hour ? cluster.price_per_gpu_hour : cluster.gpu.price_per_gpu_hour;
}

}  // namespace lockstep::analysis
