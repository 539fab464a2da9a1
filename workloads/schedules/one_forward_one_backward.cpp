// 1F1B (Narayanan et al., arXiv 2104.04473): after a warm-up of forward passes a stage alternates, so the
// activations in flight do not grow with the batch. With several chunks a stage it is interleaved:
// micro-batches go through all chunks in rounds of about one for each stage.
#include <algorithm>

#include "workloads/schedules/schedule.hpp"

namespace lockstep::workloads {
namespace {

/// Micro-batches that do not fill a round of their own are spread over the others, since a round shorter
/// than the pipeline would leave stages idle.
int rounds(const Pipeline& pipeline) {
  return std::max(1, pipeline.micro_batches / pipeline.stages);
}

int round_size(const Pipeline& pipeline, int round) {
  const int count = rounds(pipeline);
  return pipeline.micro_batches / count + (round < pipeline.micro_batches % count ? 1 : 0);
}

Tasks in_rounds(const Pipeline& pipeline, Pass pass) {
  Tasks tasks;
  int first = 0;
  for (int round = 0; round < rounds(pipeline); ++round) {
    const int end = first + round_size(pipeline, round);
    for (int turn = 0; turn < pipeline.chunks; ++turn) {
      const int chunk = pass == Pass::Forward ? turn : pipeline.chunks - 1 - turn;
      for (int micro_batch = first; micro_batch < end; ++micro_batch) {
        tasks.push_back({pass, micro_batch, chunk});
      }
    }
    first = end;
  }
  return tasks;
}

int warm_up(const Pipeline& pipeline, int stage) {
  const int later_stages = pipeline.stages - 1 - stage;
  if (pipeline.chunks == 1 && !pipeline.pairs) {
    return later_stages;
  }
  // As in Megatron: two passes for each later stage leave a transfer the time of one pass to arrive.
  // With one pass more, even the last stage's two passes in a pair belong to different micro-batches.
  return 2 * later_stages + (pipeline.chunks - 1) * round_size(pipeline, 0) + (pipeline.pairs ? 1 : 0);
}

}  // namespace

Tasks one_forward_one_backward(const Pipeline& pipeline, int stage) {
  const Tasks forwards = in_rounds(pipeline, Pass::Forward);
  const size_t lead = std::min<size_t>(warm_up(pipeline, stage), forwards.size());
  Tasks tasks(forwards.begin(), forwards.begin() + lead);
  size_t next = lead;
  for (const Task& backward : in_rounds(pipeline, Pass::Backward)) {
    if (next < forwards.size()) {
      tasks.push_back(forwards[next++]);
      tasks.back().paired = pipeline.pairs;
    }
    tasks.push_back(backward);
  }
  return tasks;
}

}  // namespace lockstep::workloads
