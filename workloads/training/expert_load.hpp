// How unevenly the router spreads tokens over the ranks of an expert-parallel group.
#pragma once

#include <cstdint>
#include <optional>

#include "workloads/training/training.hpp"

namespace lockstep::workloads {

/// Layers take turns among so many draws of the load, which keeps a trace small.
constexpr int distinct_expert_loads = 16;

/// The standard deviation of an expert's tokens over their mean: the job's own, or what is usual for a
/// router.
double expert_imbalance(const Model& model, const Plan& plan, const Training& training);

/// Each rank's routed tokens in one draw, relative to the mean; nothing if all have the same. Every group has
/// the same loads: an expert's popularity comes from the router, which they all share.
std::optional<Load> expert_load(const Model& model, const Plan& plan, const Training& training,
                                std::uint64_t seed, int draw = 0);

/// The load of the busiest rank, as expected before any is drawn.
double heaviest_expert_load(const Model& model, const Plan& plan, const Training& training);

}  // namespace lockstep::workloads
