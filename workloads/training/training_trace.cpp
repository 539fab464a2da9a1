// Assembles a training step: one program for each pipeline stage, which calls a block for each pass through
// a chunk, which calls a block for each part.
#include <fmt/compile.h>

#include <map>
#include <tuple>
#include <utility>

#include "common/names.hpp"
#include "workloads/training/chunk_pass.hpp"
#include "workloads/training/part_blocks.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::workloads {
namespace {

class StageWriter {
 public:
  StageWriter(TraceBuilder& trace, const Job& job, PartBlocks& parts, int stage)
      : trace_(trace),
        job_(job),
        parts_(parts),
        stage_(stage),
        data_parallel_(job, stage),
        tasks_(tasks_of(job.plan.schedule, job.pipeline, stage)),
        duties_(data_parallel_.duties_of(tasks_)) {}

  /// Steps repeat, so a program may begin anywhere in one. Where stages go on without each other, it begins
  /// with what is left of the previous step.
  int write_program() {
    BlockBuilder program(trace_, fmt::format("stage {}", stage_));
    // The step's beginning and end seldom have more operations than it has tasks.
    program.reserve(2 * tasks_.size());
    const size_t cut = tasks_.size() - tasks_carried_over(job_.plan.schedule, job_.pipeline, stage_);
    if (cut < tasks_.size()) {
      write_tasks(program, cut, tasks_.size());
      end_step(program);
    }
    data_parallel_.begin_step(program);
    write_tasks(program, 0, cut);
    if (cut == tasks_.size()) {
      end_step(program);
    }
    return std::move(program).finish();
  }

 private:
  /// All that the block of a task depends on.
  using Key = std::tuple<int, Pass, Duties>;

  void end_step(BlockBuilder& program) const {
    data_parallel_.end_step(program);
    program.compute("step overhead", step_overhead, Purpose::Optimizer);
  }

  void write_tasks(BlockBuilder& program, size_t first, size_t end) {
    for (size_t task = first; task < end; ++task) {
      if (tasks_[task].paired) {
        program.call(fmt::format("{} with {}", title_of(task), title_of(task + 1)), block_of_pair(task));
        ++task;
      } else {
        program.call(title_of(task), block_of(task));
      }
    }
  }

  std::string title_of(size_t index) const {
    const Task& task = tasks_[index];
    const std::string pass = name_of(task.pass);
    return job_.chunks(stage_).size() > 1
               ? fmt::format(FMT_COMPILE("{} {}, chunk {}"), pass, task.micro_batch, task.chunk)
               : fmt::format(FMT_COMPILE("{} {}"), pass, task.micro_batch);
  }

  Key key_of(size_t task) const { return {tasks_[task].chunk, tasks_[task].pass, duties_[task]}; }

  ChunkPass begin_pass(BlockBuilder& block, size_t task) const {
    return {block, job_, data_parallel_, stage_, tasks_[task], duties_[task]};
  }

  void run_part(BlockBuilder& block, ChunkPass& chunk, Pass pass) {
    chunk.before_part();
    block.call(name_of(chunk.next()->part), parts_.of(*chunk.next(), pass));
    chunk.after_part();
  }

  int block_of(size_t task) {
    const auto [entry, is_new] = blocks_.try_emplace(key_of(task));
    if (is_new) {
      BlockBuilder block(trace_, fmt::format("chunk {}", name_of(tasks_[task].pass)));
      for (ChunkPass chunk = begin_pass(block, task); chunk.next() != nullptr;) {
        run_part(block, chunk, tasks_[task].pass);
      }
      entry->second = std::move(block).finish();
    }
    return entry->second;
  }

  int block_of_pair(size_t task) {
    const auto [entry, is_new] = pairs_.try_emplace({key_of(task), key_of(task + 1)});
    if (is_new) {
      entry->second = write_pair(task);
    }
    return entry->second;
  }

  /// Layers run two by two, as long as both passes have one left.
  int write_pair(size_t task) {
    BlockBuilder block(trace_, "chunk forward with backward");
    ChunkPass forward = begin_pass(block, task);
    ChunkPass backward = begin_pass(block, task + 1);
    while (forward.next() != nullptr || backward.next() != nullptr) {
      if (forward.next() != nullptr && (backward.next() == nullptr || !is_layer(forward.next()->part))) {
        run_part(block, forward, Pass::Forward);
      } else if (forward.next() == nullptr || !is_layer(backward.next()->part)) {
        run_part(block, backward, Pass::Backward);
      } else {
        forward.before_part();
        backward.before_part();
        block.call("two layers", parts_.of_pair(*forward.next(), *backward.next()));
        backward.after_part();
        forward.after_part();
      }
    }
    return std::move(block).finish();
  }

  TraceBuilder& trace_;
  const Job& job_;
  PartBlocks& parts_;
  int stage_;
  DataParallel data_parallel_;
  Tasks tasks_;
  std::vector<Duties> duties_;
  std::map<Key, int> blocks_;
  std::map<std::pair<Key, Key>, int> pairs_;
};

}  // namespace

Trace training_trace(const Model& model, const Plan& plan, const Training& training, std::uint64_t seed) {
  const Job job(model, plan, training);
  TraceBuilder trace(plan);
  PartBlocks parts(trace, job, seed);
  std::vector<int> programs(plan.pp);
  for (int stage = 0; stage < plan.pp; ++stage) {
    programs[stage] = StageWriter(trace, job, parts, stage).write_program();
  }
  return std::move(trace).finish(programs);
}

}  // namespace lockstep::workloads
