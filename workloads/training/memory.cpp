#include "workloads/training/memory.hpp"

#include <algorithm>
#include <map>

#include "workloads/layers/passes.hpp"
#include "workloads/training/expert_load.hpp"
#include "workloads/training/job.hpp"

namespace lockstep::workloads {
namespace {

/// What one micro-batch costs in one part, or in a chunk of them.
struct Footprint {
  /// From the forward pass to the backward pass.
  Bytes kept;
  /// From the inputs' gradients to the weights', where a schedule separates them.
  Bytes postponed;
  /// While its backward pass runs.
  Bytes working;
};

double input_count(const Matmul& product) {
  return static_cast<double>(product.batch) * product.m * product.k;
}

double output_count(const Matmul& product) {
  return static_cast<double>(product.batch) * product.m * product.n;
}

/// The gradients that enter and leave a step.
Bytes working_set(const LayerStep& step, Bytes element) {
  if (const auto* linear = std::get_if<Linear>(&step.work)) {
    return (input_count(linear->product) + output_count(linear->product)) * element;
  }
  if (const auto* product = std::get_if<Matmul>(&step.work)) {
    return 2 * std::max(input_count(*product), output_count(*product)) * element;
  }
  const auto* exchange = std::get_if<Exchange>(&step.work);
  return exchange != nullptr ? 2 * exchange->bytes : Bytes{};
}

/// A product's input, and its output's gradient.
Bytes operands_of_weight_gradient(const Linear& linear, const Plan& plan) {
  const int input_shards = linear.split == Split::Columns && plan.sequence_parallel ? plan.tp : 1;
  const double count = input_count(linear.product) / input_shards + output_count(linear.product);
  return count * element_size(linear.product.precision);
}

Footprint footprint_of(const Job& job, Part part) {
  const double heaviest = heaviest_expert_load(job.model, job.plan, job.training);
  Footprint footprint;
  Bytes restored;
  double largest_weights = 0;
  for (const LayerStep& step : job.steps(part)) {
    const double load = step.routed ? heaviest : 1;
    footprint.kept += load * step.kept;
    (is_rerun(step, job.plan) ? restored : footprint.kept) += load * step.restorable;
    footprint.working = std::max(footprint.working, load * working_set(step, job.weight_size()));
    largest_weights = std::max(largest_weights, step.parameters);
    if (const auto* linear = std::get_if<Linear>(&step.work)) {
      footprint.postponed += load * operands_of_weight_gradient(*linear, job.plan);
    }
  }
  if (job.recomputes_whole(part)) {
    restored += footprint.kept;
    footprint.kept = hidden_state(job.model, job.plan, job.micro_batch);
  }
  // Autograd makes a gradient in the weights' own precision before it is added to the lasting one.
  footprint.working += restored + largest_weights * job.weight_size();
  return footprint;
}

Footprint footprint_of(const Chunk& chunk, const std::map<Part, Footprint>& of_part) {
  Footprint sum;
  for (const Part part : chunk) {
    const Footprint& footprint = of_part.at(part);
    sum.kept += footprint.kept;
    sum.postponed += footprint.postponed;
    sum.working = std::max(sum.working, footprint.working);
  }
  return sum;
}

/// Follows the stage's schedule to the moment at which the most is alive.
Bytes peak_activations(const Job& job, int stage, const std::vector<Footprint>& of_chunk) {
  Bytes alive;
  Bytes peak;
  for (const Task& task : tasks_of(job.plan.schedule, job.pipeline, stage)) {
    const Footprint& footprint = of_chunk[task.chunk];
    switch (task.pass) {
      case Pass::Forward:
        alive += footprint.kept;
        break;
      case Pass::Backward:
        alive -= footprint.kept;
        break;
      case Pass::InputGradients:
        alive += footprint.postponed - footprint.kept;
        break;
      case Pass::WeightGradients:
        alive -= footprint.postponed;
        break;
    }
    peak = std::max(peak, alive);
  }
  return peak;
}

/// The largest pieces in which a stage's parameters are gathered or scattered.
struct Pieces {
  double chunk = 0;
  double layer = 0;
  /// The embedding and the head together.
  double ends = 0;
};

Pieces pieces_of(const Job& job, int stage) {
  Pieces pieces;
  for (const Chunk& chunk : job.chunks(stage)) {
    pieces.chunk = std::max(pieces.chunk, job.parameters(chunk).total());
    for (const Part part : chunk) {
      const double count = job.parameters(part).total();
      if (is_layer(part)) {
        pieces.layer = std::max(pieces.layer, count);
      } else {
        pieces.ends += count;
      }
    }
  }
  if (job.plan.bucket) {
    pieces.layer = std::min(std::max(pieces.layer, *job.plan.bucket / job.gradient_size()), pieces.chunk);
  }
  return pieces;
}

/// The whole gradients and weights that ZeRO-2 and 3 hold for a while, besides their shards.
Bytes unsharded_buffers(const Job& job, int stage, double held) {
  const Plan& plan = job.plan;
  const Pieces pieces = pieces_of(job, stage);
  Bytes bytes;
  if (job.zero >= 2) {
    // With overlap, one piece fills while the one before it is reduced.
    const double piece = job.scatters_every_micro_batch() ? pieces.layer : pieces.chunk;
    bytes += std::min(held, piece * (plan.dp_overlap ? 2 : 1)) * job.gradient_size();
  }
  if (job.zero == 3) {
    const double in_use = pieces.ends + pieces.layer * (1 + (plan.dp_overlap ? plan.prefetch : 0));
    bytes += (plan.reshard_after_forward ? std::min(held, in_use) : held) * job.weight_size();
  }
  return bytes;
}

void add_model_states(StageMemory& memory, const Job& job, int stage) {
  const Parameters held = job.stage_parameters(stage);
  const double shard = job.shard_of(held);
  memory.weights = (job.zero == 3 ? shard : held.total()) * job.weight_size();
  if (job.zero < 3) {
    // FP8 copies in both layouts are made once a step, and serve all of its micro-batches.
    memory.weights += 2 * held.quantised * element_size(job.micro_batch.weights);
  }
  memory.gradients = (job.zero >= 2 ? shard : held.total()) * job.gradient_size();
  // Adam's two moments, and a master copy of weights that are narrower than FP32.
  memory.optimizer = shard * (job.weight_size() < fp32_size ? 3 : 2) * fp32_size;
  memory.buffers += unsharded_buffers(job, stage, held.total());
}

StageMemory stage_memory(const Job& job, int stage, const std::map<Part, Footprint>& of_part) {
  StageMemory memory;
  std::vector<Footprint> of_chunk;
  for (const Chunk& chunk : job.chunks(stage)) {
    memory.layers += static_cast<int>(std::count_if(chunk.begin(), chunk.end(), is_layer));
    of_chunk.push_back(footprint_of(chunk, of_part));
    memory.buffers = std::max(memory.buffers, of_chunk.back().working);
  }
  memory.activations = peak_activations(job, stage, of_chunk);
  if (job.plan.pp > 1) {
    // A posted receive in each direction.
    memory.buffers += 2 * hidden_state(job.model, job.plan, job.micro_batch);
  }
  add_model_states(memory, job, stage);
  return memory;
}

}  // namespace

std::vector<StageMemory> training_memory(const Model& model, const Plan& plan, const Training& training) {
  const Job job(model, plan, training);
  std::map<Part, Footprint> of_part;
  for (const auto& [part, steps] : job.steps()) {
    of_part[part] = footprint_of(job, part);
  }
  std::vector<StageMemory> stages(plan.pp);
  for (int stage = 0; stage < plan.pp; ++stage) {
    stages[stage] = stage_memory(job, stage, of_part);
  }
  return stages;
}

}  // namespace lockstep::workloads
