// DualPipe (DeepSeek-AI, arXiv 2412.19437) feeds half of the micro-batches from each end, so that a stage
// always has a forward and a backward pass to run as a pair. Its two halves mirror each other, and one of
// them alone is DualPipeV. With P for a pair's time, the bubble over p chunks is (p/2 - 1)(P + B - 2W).
//
// A stage's chunk 0 is the one nearer to the model's start.
#include <algorithm>
#include <utility>

#include "workloads/schedules/task_list.hpp"

namespace lockstep::workloads {
namespace {

/// For the stage that lies `depth` stages from the nearer end, and `inner` stages from the middle.
Tasks half_of_dualpipe(TaskList list, int micro_batches, int depth, int inner, bool pairs) {
  for (int pass = 0; pass < 2 * inner; ++pass) {
    list.forward(0);
  }
  for (int pass = 0; pass <= depth; ++pass) {
    list.forward(0);
    list.forward(1);
  }
  for (int pass = 0; pass < inner; ++pass) {
    list.input_gradients(1);
    list.catch_up_once();
    list.forward(1);
  }
  for (int started = 2 * inner + depth + 1; started < micro_batches; ++started) {
    // The middle stage's first forward pass would hold up the others if it waited for its partner.
    list.pair(0, 1, pairs && (inner > 0 || started > depth + 1));
    list.pair(1, 0, pairs);
  }
  for (int pass = 0; pass < inner; ++pass) {
    list.backward(1);
    list.pair(1, 0, pairs);
  }
  // The second half of these leave the weights' gradients for the waits that follow.
  for (int pass = 0; pass < 2 * (depth + 1); ++pass) {
    const int chunk = 1 - pass % 2;
    pass <= depth ? list.backward(chunk) : list.input_gradients(chunk);
  }
  for (int pass = 0; pass < inner; ++pass) {
    list.catch_up_once();
    list.input_gradients(0);
  }
  return std::move(list).finish();
}

}  // namespace

Tasks dualpipe(const Pipeline& pipeline, int stage) {
  const int each_way = pipeline.micro_batches / 2;
  const int depth = std::min(stage, pipeline.stages - 1 - stage);
  const std::vector<int> firsts = depth == stage ? std::vector{0, each_way} : std::vector{each_way, 0};
  return half_of_dualpipe({each_way, firsts}, each_way, depth, pipeline.stages / 2 - 1 - depth,
                          pipeline.pairs);
}

Tasks dualpipe_v(const Pipeline& pipeline, int stage) {
  return half_of_dualpipe({pipeline.micro_batches, {0, 0}}, pipeline.micro_batches, stage,
                          pipeline.stages - 1 - stage, pipeline.pairs);
}

}  // namespace lockstep::workloads
