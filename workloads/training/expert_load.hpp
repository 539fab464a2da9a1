// How unevenly the router spreads tokens over the ranks of an expert-parallel group.
#pragma once

#include <cstdint>
#include <optional>

#include "workloads/training/training.hpp"

namespace lockstep::workloads {

/// Each rank's routed tokens relative to the mean; nothing if all have the same. Every layer and every
/// group has the same loads: an expert's popularity comes from the router, which they all share.
std::optional<Load> expert_load(const Model& model, const Plan& plan, const Training& training,
                                std::uint64_t seed);

/// The load of the busiest rank, as expected before any is drawn.
double heaviest_expert_load(const Model& model, const Plan& plan, const Training& training);

}  // namespace lockstep::workloads
