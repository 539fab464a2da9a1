// ZB-H1 (Qi et al., arXiv 2401.10241): 1F1B in which stage s computes weight gradients s micro-batches late.
// Input gradients then travel back sooner, and the postponed work fills the end of the step. The bubble
// falls from (p - 1)(F + B + W) to (p - 1)(F + B - W).
#include <deque>

#include "workloads/schedules/schedule.hpp"

namespace lockstep::workloads {

Tasks zero_bubble(const Pipeline& pipeline, int stage) {
  Tasks tasks;
  std::deque<Task> postponed;
  for (const Task& task :
       one_forward_one_backward({pipeline.stages, pipeline.chunks, pipeline.micro_batches}, stage)) {
    if (task.pass == Pass::Forward) {
      tasks.push_back(task);
      continue;
    }
    tasks.push_back({Pass::InputGradients, task.micro_batch, task.chunk});
    postponed.push_back({Pass::WeightGradients, task.micro_batch, task.chunk});
    if (std::ssize(postponed) > stage) {
      tasks.push_back(postponed.front());
      postponed.pop_front();
    }
  }
  tasks.insert(tasks.end(), postponed.begin(), postponed.end());
  return tasks;
}

}  // namespace lockstep::workloads
