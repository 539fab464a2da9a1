// Scenarios for tests: written in place, or drawn at random.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"

namespace lockstep::test {

/// KEY=VALUE, as --set takes them.
using Settings = std::vector<std::string>;

/// A model of 8 small layers on one node of H100s with ideal software, changed by `settings`.
analysis::Scenario small_scenario(const Settings& settings = {});

/// Settings for small_scenario that mix every kind of parallelism. They are always valid.
Settings random_plan(std::uint64_t seed);

/// Settings that also mix fabrics, nodes, routing, placement, degraded parts and software.
Settings random_job(std::uint64_t seed);

/// The same job on a healthy fabric, whose rails are copies of each other.
Settings random_job_on_like_rails(std::uint64_t seed);

/// A random plan on two or three sites of any kind of fabric, some with a background load.
Settings random_sites(std::uint64_t seed);

/// Two or three jobs with random plans, software and priorities, scattered over one thin fabric.
Settings random_neighbours(std::uint64_t seed);

/// One trial of a random plan, under a mix of faults, spares, checkpoints and ways to recover.
Settings random_whole_run(std::uint64_t seed);

/// The model and the machine of a random job, serving a fixed batch or any kind of load.
Settings random_server(std::uint64_t seed);

/// Any of the above, often with the features of another. Some of these combinations are refused.
Settings random_mixture(std::uint64_t seed);

}  // namespace lockstep::test
