// Chooses a collective's algorithm as NCCL does: the one with the least estimated time.
#pragma once

#include "sim/collectives/algorithm.hpp"
#include "sim/collectives/protocol.hpp"
#include "sim/collectives/schedule.hpp"

namespace lockstep::sim {

struct Choice {
  const AlgorithmModel* algorithm = nullptr;
  Schedule schedule;
  Seconds estimate;
};

/// Throws InputError if `wanted` is not Auto and cannot run that collective on that group.
Choice choose_algorithm(workloads::CollectiveKind kind, Bytes buffer, const Shape& shape,
                        const Protocol& protocol, Algorithm wanted);

/// The first of `wishes` that can run that collective on that group, or else Auto.
Algorithm first_possible(std::span<const Algorithm> wishes, workloads::CollectiveKind kind,
                         const Shape& shape, Reducers reducers);

/// A send is a broadcast between two ranks, without a ring's steps.
Choice choose_for_send(Bytes buffer, const Shape& shape, const Protocol& protocol);

}  // namespace lockstep::sim
