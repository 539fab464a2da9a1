// ZB-V (Qi et al., arXiv 2401.10241): a micro-batch goes to the last stage through chunk 0, and back to the
// first through chunk 1. Every stage then holds as much as 1F1B's first, and none is idle if F = B = W.
#include <algorithm>
#include <utility>

#include "workloads/schedules/task_list.hpp"

namespace lockstep::workloads {

Tasks zero_bubble_v(const Pipeline& pipeline, int stage) {
  const int to_the_turn = pipeline.stages - stage;
  TaskList list(pipeline.micro_batches, {0, 0});
  const auto whole_backward = [&](int chunk) {
    list.input_gradients(chunk);
    list.catch_up(0);
  };

  // Until the first micro-batch is back, and then until its gradient is.
  for (int pass = 0; pass < 2 * to_the_turn - 1; ++pass) {
    list.forward(0);
  }
  for (int pass = 0; pass < stage; ++pass) {
    list.forward(1);
    list.forward(0);
  }
  for (int pass = 0; pass < to_the_turn; ++pass) {
    list.forward(1);
    whole_backward(1);
  }
  for (int started = pipeline.stages; started < std::max(pipeline.micro_batches, 2 * pipeline.stages - 1);
       ++started) {
    list.forward(0);
    whole_backward(0);
    list.forward(1);
    whole_backward(1);
  }
  // The earlier stages wait for these gradients, so the weights' own are left to the end.
  for (int pass = 0; pass < stage; ++pass) {
    list.input_gradients(0);
    list.input_gradients(1);
  }
  for (int pass = 0; pass < to_the_turn; ++pass) {
    list.input_gradients(0);
    list.catch_up_once();
  }
  return std::move(list).finish();
}

}  // namespace lockstep::workloads
