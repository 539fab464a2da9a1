#include "workloads/training/memory.hpp"

#include <algorithm>
#include <map>

#include "workloads/training/expert_load.hpp"
#include "workloads/training/footprint.hpp"
#include "workloads/training/job.hpp"

namespace lockstep::workloads {
namespace {

/// The footprints of a job's parts, each worked out once.
class Footprints {
 public:
  explicit Footprints(const Job& job)
      : job_(job),
        input_(hidden_state(job.model, job.plan, job.micro_batch)),
        expert_load_(heaviest_expert_load(job.model, job.plan, job.training)) {}

  Footprint of_chunk(int stage, int chunk) {
    Footprint sum;
    Bytes in_transit;
    for (const PlacedPart& placed : job_.placed_parts(stage, chunk)) {
      const Footprint& footprint = of(placed);
      (placed.offloaded ? in_transit : sum.kept) += footprint.kept;
      // An offloaded layer is on the GPU while it runs, and the next one is on its way back.
      in_transit = std::min(in_transit, placed.offloaded ? 2 * footprint.kept : in_transit);
      sum.postponed += footprint.postponed;
      // In a pair, the forward pass fills a layer before the backward pass has freed one.
      const Bytes partner = job_.pipeline.pairs && is_layer(placed.part) ? footprint.kept : Bytes{};
      sum.working = std::max(sum.working, footprint.working + partner);
    }
    sum.working += in_transit;
    return sum;
  }

 private:
  const Footprint& of(const PlacedPart& placed) {
    const auto [entry, is_new] = known_.try_emplace({placed.part, placed.recomputed});
    if (is_new) {
      entry->second = footprint_of(job_.steps(placed.part), job_.plan, job_.micro_batch, input_,
                                   placed.recomputed, expert_load_);
    }
    return entry->second;
  }

  const Job& job_;
  Bytes input_;
  double expert_load_;
  std::map<std::pair<Part, bool>, Footprint> known_;
};

/// Follows the stage's schedule to the moment at which the most is alive.
Bytes peak_activations(const Job& job, int stage, const std::vector<Footprint>& of_chunk) {
  // Once it has warmed up, 1F1B goes through the same round over and over.
  constexpr int telling_rounds = 4;
  Pipeline pipeline = job.pipeline;
  if (job.plan.schedule == Schedule::OneForwardOneBackward && pipeline.micro_batches % pipeline.stages == 0) {
    pipeline.micro_batches = std::min(pipeline.micro_batches, telling_rounds * pipeline.stages);
  }
  Bytes alive;
  Bytes peak;
  for (const Task& task : tasks_of(job.plan.schedule, pipeline, stage)) {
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
    peak = task.paired ? peak : std::max(peak, alive);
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
Bytes unsharded_buffers(const Job& job, int stage, const Parameters& parameters) {
  const double held = parameters.total();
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
    bytes += (plan.reshard_after_forward ? std::min(held, in_use) : held) * job.stored_size(parameters);
  }
  return bytes;
}

void add_model_states(StageMemory& memory, const Job& job, int stage, StateLayout layout) {
  const Parameters held = job.stage_parameters(stage);
  const double weights = job.zero == 3 ? job.shard_of(held) : held.total();
  const double gradients = job.zero >= 2 ? job.shard_of(held) : held.total();
  const double updated = job.updated_of(held);
  if (layout == StateLayout::Fp32Weights) {
    // Until ZeRO-3 frees them, narrower weights are kept beside these for all of a step's passes.
    const bool keeps_narrow = job.zero < 3 && job.weight_size() < fp32_size;
    memory.weights = weights * (fp32_size + (keeps_narrow ? job.stored_size(held) : Bytes{}));
    memory.gradients = gradients * fp32_size;
    memory.optimizer = updated * 2 * element_size(job.training.moment_precision);
  } else {
    const bool widens = layout == StateLayout::MasterWeightsAndGradients &&
                        job.training.gradient_precision == Precision::Fp16;
    memory.weights = weights * job.stored_size(held);
    memory.gradients = gradients * job.gradient_size() + updated * (widens ? fp32_size : Bytes{});
    memory.optimizer = updated * job.optimizer_state_size();
  }
  if (job.zero < 3) {
    // Narrow copies in both layouts are made once a step, and serve all of its micro-batches.
    memory.weights +=
        (job.training.narrow_weights ? 1 : 2) * held.quantised * element_size(job.micro_batch.weights);
  }
  if (job.plan.offload_optimizer) {
    memory.optimizer = {};
  }
  memory.buffers += unsharded_buffers(job, stage, held);
}

/// PyTorch's allocator keeps a freed block for a later request of about its size. Both shares are estimates
/// from the reserved memory and the outcomes in analysis/measured/memory.csv.
Bytes allocator_slack(const Plan& plan, Bytes activations) {
  constexpr double usual_share = 0.02;
  // Each gather of a sequence frees a large block, which the small tensors that are kept then split up.
  // Overlapped gathers have buffers of their own.
  constexpr double share_with_gathers = 0.35;
  const bool gathers = plan.tp > 1 && plan.sequence_parallel && !plan.tp_overlap;
  return activations * (gathers ? share_with_gathers : usual_share);
}

/// Of one micro-batch, on one GPU.
double logits_on(const Job& job, int stage) {
  const auto has_head = [](const Chunk& chunk) { return !chunk.empty() && chunk.back() == Part::Head; };
  const double tokens =
      static_cast<double>(job.micro_batch.sequences * job.micro_batch.queries) / job.plan.cp;
  const double outputs = job.model.outputs.value_or(job.model.vocab);
  return std::ranges::any_of(job.chunks(stage), has_head) ? tokens * outputs / job.plan.tp : 0;
}

StageMemory stage_memory(const Job& job, int stage, Footprints& footprints, const MemoryHabits& habits) {
  StageMemory memory;
  std::vector<Footprint> of_chunk;
  for (const Chunk& chunk : job.chunks(stage)) {
    memory.layers += static_cast<int>(std::ranges::count_if(chunk, is_layer) -
                                      std::ranges::count(chunk, Part::PredictionInput));
    of_chunk.push_back(footprints.of_chunk(stage, static_cast<int>(of_chunk.size())));
    memory.buffers = std::max(memory.buffers, of_chunk.back().working);
  }
  memory.activations = peak_activations(job, stage, of_chunk);
  if (job.plan.pp > 1) {
    // A posted receive in each direction.
    memory.buffers += 2 * hidden_state(job.model, job.plan, job.micro_batch);
  }
  memory.buffers += logits_on(job, stage) * habits.loss_buffers;
  add_model_states(memory, job, stage, habits.layout);
  memory.groups = groups_of_a_rank(job.plan, true);
  memory.slack = habits.has_slack ? allocator_slack(job.plan, memory.activations) : Bytes{};
  return memory;
}

}  // namespace

std::vector<StageMemory> training_memory(const Model& model, const Plan& plan, const Training& training,
                                         const MemoryHabits& habits) {
  const Job job(model, plan, training);
  Footprints footprints(job);
  std::vector<StageMemory> stages(plan.pp);
  for (int stage = 0; stage < plan.pp; ++stage) {
    stages[stage] = stage_memory(job, stage, footprints, habits);
  }
  return stages;
}

}  // namespace lockstep::workloads
