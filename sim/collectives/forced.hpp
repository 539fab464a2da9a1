// The algorithms that a scenario forces, as NCCL_ALGO does: its `algorithms` keys.
#pragma once

#include <array>

#include "sim/collectives/algorithm.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep {
class Keys;
}

namespace lockstep::sim {

struct ForcedAlgorithms {
  /// Indexed by workloads::Purpose.
  std::array<Algorithm, names(workloads::Purpose{}).size()> by_purpose{};
  /// Indexed by workloads::CollectiveKind.
  std::array<Algorithm, names(workloads::CollectiveKind{}).size()> by_kind{};

  /// In order of precedence. The first that can run the collective on its group is used.
  std::array<Algorithm, 2> wishes(workloads::Purpose purpose, workloads::CollectiveKind kind) const {
    return {by_purpose[static_cast<size_t>(purpose)], by_kind[static_cast<size_t>(kind)]};
  }
};

void describe(Keys& keys, ForcedAlgorithms& forced);

}  // namespace lockstep::sim
