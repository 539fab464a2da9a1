// Whether the fullest GPU's memory suffices.
#pragma once

#include <string>
#include <vector>

#include "analysis/scenario/scenario.hpp"
#include "common/input/json.hpp"
#include "platforms/gpu.hpp"
#include "workloads/plan/stage_memory.hpp"

namespace lockstep::analysis {

/// A change of plan under which a job would fit.
struct Remedy {
  /// KEY=VALUE, as --set takes them.
  std::vector<std::string> settings;
  Bytes reserved;
  /// The share by which the step gets longer.
  double slowdown = 0;
};

struct MemoryFit {
  std::vector<workloads::StageMemory> stages;
  /// The first stage that needs all of `reserved`.
  int fullest_stage = 0;
  /// The most that is allocated.
  Bytes peak;
  Bytes capacity;
  /// It goes by `reserved`.
  bool fits = false;
  /// The most that the allocator holds, with its slack. PyTorch calls this reserved.
  Bytes cached;
  /// The same with the driver's and NCCL's own memory.
  Bytes reserved;
  /// The cheapest first. Empty unless search/remedies.hpp was asked for them.
  std::vector<Remedy> remedies;

  /// Whether it fits with enough to spare that a plan can be recommended.
  bool has_room() const { return fits && reserved <= 0.98 * capacity; }
};

MemoryFit memory_fit(std::vector<workloads::StageMemory> stages, const platforms::Gpu& gpu);

/// What a GPU of that stage needs beyond what is allocated.
Bytes overhead_of(const workloads::StageMemory& stage);

/// Of a scenario with training, under its own plan or another.
MemoryFit training_memory_fit(const Scenario& scenario);
MemoryFit training_memory_fit(const Scenario& scenario, const workloads::Plan& plan);

/// What makes up `reserved`, by name. Parts of no size are left out.
std::vector<std::pair<std::string, Bytes>> split_of(const MemoryFit& memory);
/// The same as one line.
std::string split_text(const MemoryFit& memory);

/// The `memory` object of a result.
Json to_json(const MemoryFit& memory);

/// For a training job that does not fit.
void warn_of_shortage(const MemoryFit& memory, Warnings& warnings);

}  // namespace lockstep::analysis
