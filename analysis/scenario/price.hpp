// What a cluster's GPUs cost to rent.
#pragma once

#include <optional>

#include "platforms/cluster.hpp"

namespace lockstep::analysis {

/// In US dollars: the cluster's own price, or else its GPU's, if either has one.
inline std::optional<double> price_per_gpu_hour(const platforms::Cluster& cluster) {
  return cluster.price_per_gpu_hour ? cluster.price_per_gpu_hour : cluster.gpu.price_per_gpu_hour;
}

/// Of a million tokens, if all of the job's GPUs together make `tokens_per_s`.
inline std::optional<double> price_per_million(const platforms::Cluster& cluster, double tokens_per_s) {
  const std::optional<double> price = price_per_gpu_hour(cluster);
  return price ? std::optional(*price * cluster.gpus / (tokens_per_s * hour.value) * 1e6) : std::nullopt;
}

}  // namespace lockstep::analysis
