#include "workloads/schedules/task_list.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::workloads {

TaskList::TaskList(int micro_batches, const std::vector<int>& firsts) {
  for (const int first : firsts) {
    chunks_.push_back({first, first, first + micro_batches});
  }
}

void TaskList::forward(int chunk) {
  if (Progress& next = chunks_[chunk]; next.forward < next.end) {
    tasks_.push_back({Pass::Forward, next.forward++, chunk});
  }
}

void TaskList::backward(int chunk) {
  if (Progress& next = chunks_[chunk]; next.backward < next.end) {
    tasks_.push_back({Pass::Backward, next.backward++, chunk});
  }
}

void TaskList::pair(int forward_chunk, int backward_chunk, bool run_together) {
  const size_t first = tasks_.size();
  forward(forward_chunk);
  backward(backward_chunk);
  if (tasks_.size() == first + 2) {
    tasks_[first].paired = run_together;
  }
}

void TaskList::input_gradients(int chunk) {
  if (Progress& next = chunks_[chunk]; next.backward < next.end) {
    tasks_.push_back({Pass::InputGradients, next.backward, chunk});
    postponed_.push_back({Pass::WeightGradients, next.backward++, chunk});
  }
}

void TaskList::catch_up(int left) {
  while (std::ssize(postponed_) > left) {
    tasks_.push_back(postponed_.front());
    postponed_.pop_front();
  }
}

void TaskList::catch_up_once() {
  catch_up(std::max(0, static_cast<int>(postponed_.size()) - 1));
}

Tasks TaskList::finish() && {
  catch_up(0);
  return std::move(tasks_);
}

}  // namespace lockstep::workloads
