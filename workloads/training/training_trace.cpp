// Assembles a training step: one program for each pipeline stage, which calls a block for each pass through
// a chunk, which calls a block for each part.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "common/names.hpp"
#include "workloads/layers/passes.hpp"
#include "workloads/training/data_parallel.hpp"
#include "workloads/training/expert_load.hpp"
#include "workloads/training/job.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::workloads {
namespace {

/// The block for each kind of part and pass, written on first use.
class PartBlocks {
 public:
  PartBlocks(TraceBuilder& trace, const Job& job, std::optional<int> expert_load)
      : trace_(trace), job_(job), expert_load_(expert_load) {}

  int of(Part part, Pass pass) {
    const auto [entry, is_new] = blocks_.try_emplace({part, pass});
    if (is_new) {
      entry->second = write(part, pass);
    }
    return entry->second;
  }

 private:
  int write(Part part, Pass pass) {
    BlockBuilder block(trace_, fmt::format("{} {}", name_of(part), name_of(pass)));
    PassWriter writer(block, job_.plan, job_.micro_batch, expert_load_);
    const LayerSteps& steps = job_.steps(part);
    const bool accumulates =
        job_.training.gradient_precision == Precision::Fp32 && !job_.scatters_every_micro_batch();
    switch (pass) {
      case Pass::Forward:
        writer.forward(steps);
        break;
      case Pass::Backward:
        writer.recompute(steps, job_.recomputes_whole(part));
        writer.backward(steps, accumulates);
        break;
      case Pass::InputGradients:
        writer.recompute(steps, job_.recomputes_whole(part));
        writer.input_gradients(steps);
        break;
      case Pass::WeightGradients:
        writer.weight_gradients(steps, accumulates);
        break;
    }
    return std::move(block).finish();
  }

  TraceBuilder& trace_;
  const Job& job_;
  std::optional<int> expert_load_;
  std::map<std::pair<Part, Pass>, int> blocks_;
};

class StageWriter {
 public:
  StageWriter(TraceBuilder& trace, const Job& job, PartBlocks& parts, int stage)
      : trace_(trace), job_(job), parts_(parts), stage_(stage), data_parallel_(job, stage) {}

  int write_program() {
    BlockBuilder program(trace_, fmt::format("stage {}", stage_));
    data_parallel_.begin_step(program);
    const Tasks tasks = tasks_of(job_.plan.schedule, job_.pipeline, stage_);
    const std::vector<Duties> duties = data_parallel_.duties_of(tasks);
    for (size_t index = 0; index < tasks.size(); ++index) {
      program.call(title_of(tasks[index]), block_of(tasks[index], duties[index]));
    }
    data_parallel_.end_step(program);
    program.compute("step overhead", step_overhead, Purpose::Optimizer);
    return std::move(program).finish();
  }

 private:
  std::string title_of(const Task& task) const {
    const std::string title = fmt::format("{} {}", name_of(task.pass), task.micro_batch);
    return job_.pipeline.chunks > 1 ? fmt::format("{}, chunk {}", title, task.chunk) : title;
  }

  int block_of(const Task& task, const Duties& duties) {
    const auto [entry, is_new] = blocks_.try_emplace({task.chunk, task.pass, duties});
    if (is_new) {
      entry->second = write_pass(task.chunk, task.pass, duties);
    }
    return entry->second;
  }

  int write_pass(int chunk, Pass pass, const Duties& duties) {
    BlockBuilder block(trace_, fmt::format("chunk {}", name_of(pass)));
    const std::vector<Bucket> buckets = in_order_of(pass, data_parallel_.buckets(chunk));
    receive_input(block, chunk, pass);
    for (int position = 0; position < std::ssize(buckets); ++position) {
      if (duties.reduces_gradients && position > 0) {
        data_parallel_.reduce_gradients(block, buckets[position - 1], duties.final_reduction);
      }
      if (duties.needs_weights) {
        data_parallel_.provide_weights(block, pass, buckets, position);
      }
      for (const Part part : buckets[position].parts) {
        block.call(name_of(part), parts_.of(part, pass));
      }
    }
    // The neighbouring stage is waiting, so its input leaves ahead of the last gradients.
    send_output(block, chunk, pass);
    if (duties.reduces_gradients && !buckets.empty()) {
      data_parallel_.reduce_gradients(block, buckets.back(), duties.final_reduction);
    }
    return std::move(block).finish();
  }

  static std::vector<Bucket> in_order_of(Pass pass, std::vector<Bucket> buckets) {
    if (pass != Pass::Forward) {
      std::reverse(buckets.begin(), buckets.end());
      for (Bucket& bucket : buckets) {
        std::reverse(bucket.parts.begin(), bucket.parts.end());
      }
    }
    return buckets;
  }

  /// Whether another stage holds the chunk `offset` places on in the model, and the pass involves it.
  bool has_neighbour(int chunk, Pass pass, int offset) const {
    const Pipeline& pipeline = job_.pipeline;
    const int position = chunk * pipeline.stages + stage_ + offset;
    return pass != Pass::WeightGradients && pipeline.stages > 1 && position >= 0 &&
           position < pipeline.stages * pipeline.chunks;
  }

  /// Where all tensor-parallel ranks hold the same tensor, each sends a slice and the receivers gather it
  /// (Narayanan et al., arXiv 2104.04473, section 4.1).
  int slices() const { return job_.plan.sequence_parallel ? 1 : job_.plan.tp; }
  Bytes boundary() const { return hidden_state(job_.model, job_.plan, job_.micro_batch); }

  void receive_input(BlockBuilder& block, int chunk, Pass pass) const {
    const bool forward = pass == Pass::Forward;
    if (has_neighbour(chunk, pass, forward ? -1 : 1)) {
      block.receive(forward ? "receive activations" : "receive gradients",
                    forward ? Group::NextStage : Group::PreviousStage, boundary() / slices());
      if (slices() > 1) {
        block.run({"gather slices", CollectiveKind::AllGather, Group::Tp, boundary(), Purpose::Pp});
      }
    }
  }

  void send_output(BlockBuilder& block, int chunk, Pass pass) const {
    const bool forward = pass == Pass::Forward;
    if (has_neighbour(chunk, pass, forward ? 1 : -1)) {
      block.send(forward ? "send activations" : "send gradients",
                 forward ? Group::NextStage : Group::PreviousStage, boundary() / slices(),
                 !job_.plan.pp_overlap);
    }
  }

  TraceBuilder& trace_;
  const Job& job_;
  PartBlocks& parts_;
  int stage_;
  DataParallel data_parallel_;
  std::map<std::tuple<int, Pass, Duties>, int> blocks_;
};

}  // namespace

Trace training_trace(const Model& model, const Plan& plan, const Training& training, std::uint64_t seed) {
  const Job job(model, plan, training);
  TraceBuilder trace(plan);
  std::optional<Load> load = expert_load(model, plan, training, seed);
  PartBlocks parts(trace, job, load ? std::optional(trace.add(std::move(*load))) : std::nullopt);
  std::vector<int> programs(plan.pp);
  for (int stage = 0; stage < plan.pp; ++stage) {
    programs[stage] = StageWriter(trace, job, parts, stage).write_program();
  }
  return std::move(trace).finish(programs);
}

}  // namespace lockstep::workloads
