// Whether the fullest GPU's memory suffices.
#pragma once

#include <vector>

#include "common/input/json.hpp"
#include "platforms/gpu.hpp"
#include "workloads/plan/stage_memory.hpp"

namespace lockstep::analysis {

struct MemoryFit {
  std::vector<workloads::StageMemory> stages;
  /// The first stage that reaches the peak.
  int fullest_stage = 0;
  Bytes peak;
  Bytes capacity;
  bool fits = false;
};

MemoryFit memory_fit(std::vector<workloads::StageMemory> stages, const platforms::Gpu& gpu);

/// The `memory` object of a result.
Json to_json(const MemoryFit& memory);

}  // namespace lockstep::analysis
