// GPipe (Huang et al., arXiv 1811.06965): every forward pass, then every backward pass. With several chunks
// a stage it is breadth-first: all micro-batches go through one chunk before the next.
#include "workloads/schedules/schedule.hpp"

namespace lockstep::workloads {

Tasks gpipe(const Pipeline& pipeline, int /*stage*/) {
  Tasks tasks;
  const auto add_all = [&](Pass pass, int chunk) {
    for (int micro_batch = 0; micro_batch < pipeline.micro_batches; ++micro_batch) {
      tasks.push_back({pass, micro_batch, chunk});
    }
  };
  for (int chunk = 0; chunk < pipeline.chunks; ++chunk) {
    add_all(Pass::Forward, chunk);
  }
  for (int chunk = pipeline.chunks - 1; chunk >= 0; --chunk) {
    add_all(Pass::Backward, chunk);
  }
  return tasks;
}

}  // namespace lockstep::workloads
