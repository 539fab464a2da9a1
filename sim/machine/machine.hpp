// A job's view of a cluster: which GPU each rank has, how fast it is, and the routes between them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "platforms/capital.hpp"
#include "platforms/cluster.hpp"
#include "platforms/degraded.hpp"
#include "platforms/software.hpp"
#include "sim/collectives/forced.hpp"
#include "sim/machine/placement.hpp"
#include "topology/routing/router.hpp"

namespace lockstep::sim {

struct Machine {
  /// Resolved.
  platforms::Cluster cluster;
  platforms::Software software;
  std::unique_ptr<topology::Router> router;
  std::vector<topology::GpuId> gpu_of_rank;
  /// The factor on each rank's kernel times: 1 when healthy.
  std::vector<double> slowdown_of_rank;
  /// What had to be assumed about the fabric.
  Warnings warnings;
  /// The part of `slowdown_of_rank` that was drawn at random. Empty without jitter.
  std::vector<double> jitter_of_rank;
  /// Those that the job's segments pass over.
  int idle_gpus = 0;
  ForcedAlgorithms algorithms;
  std::optional<std::string> oversubscribed_tier;
  platforms::Capital capital;
};

/// Builds the fabric, applies `degraded`, and places `cluster.gpus` ranks.
Machine build_machine(const platforms::Cluster& cluster, const platforms::Software& software,
                      const platforms::Degraded& degraded, std::uint64_t seed);

/// The same installed machine, with no rank placed on it yet. It shares the router of `whole`.
Machine vacant(const std::shared_ptr<Machine>& whole);

/// Gives a vacant machine to a job, whose `degraded` ranks are its own.
void move_in(Machine& machine, const platforms::Cluster& cluster, const platforms::Software& software,
             Allocation allocation, const platforms::Degraded& degraded, std::uint64_t seed);

}  // namespace lockstep::sim
