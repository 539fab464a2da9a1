#include "workloads/training/job.hpp"

#include <numeric>

#include "workloads/plan/stages.hpp"
#include "workloads/training/proportions.hpp"

namespace lockstep::workloads {
namespace {

Batch micro_batch_of(const Plan& plan, const Training& training) {
  const Precision activations = is_narrow_float(training.precision) ? Precision::Bf16 : training.precision;
  const bool flash = training.attention == AttentionKernel::Flash;
  return {.sequences = plan.micro_batch,
          .queries = padded_seq_len(plan, training),
          .keys = padded_seq_len(plan, training),
          .activations = activations,
          .products = training.precision,
          .weights = training.precision,
          .cache = activations,
          .training = true,
          .fused_attention = flash,
          .fused_loss = training.fused_loss.value_or(flash),
          .dropout = training.dropout.value_or(!flash),
          .expert_capacity = training.capacity_factor.value_or(1),
          .dynamic_experts = !training.capacity_factor,
          .scaling = training.scaling,
          .narrow_attention = training.attention_precision == Precision::Fp8,
          .narrow_dispatch = training.dispatch_precision == Precision::Fp8,
          .document = training.document_length.value_or(0),
          .cuda_graphs = training.cuda_graphs,
          .compiled = training.compiled};
}

Pipeline pipeline_of(const Model& model, const Plan& plan, const Training& training, const Batch& batch) {
  const LayerSteps typical = steps_of(part_of_layer(model, model.layers - 1), model, plan, batch);
  return {plan.pp, plan.virtual_stages, micro_batches(plan, training), plan.ep > 1 && plan.overlaps_experts(),
          proportions_of(typical, plan, batch)};
}

bool divides_weights(const Model& model, const Plan& plan) {
  return group_size(plan, Group::Shards) > 1 ||
         (model.experts > 0 && group_size(plan, Group::ExpertShards) > 1);
}

}  // namespace

Job::Job(const Model& model, const Plan& plan, const Training& training)
    : model(model),
      plan(plan),
      training(training),
      micro_batch(micro_batch_of(plan, training)),
      pipeline(pipeline_of(model, plan, training, micro_batch)),
      zero(divides_weights(model, plan) ? plan.zero : 0),
      first_layers_(layers_of_each_chunk(model, plan)),
      chunks_(chunks_of_each_stage(model, plan)) {
  std::exclusive_scan(first_layers_.begin(), first_layers_.end(), first_layers_.begin(), 0);
  const Chunk prediction = prediction_parts(model);
  for (std::vector<Chunk>& stage : chunks_) {
    for (Chunk& chunk : stage) {
      if (!chunk.empty() && chunk.back() == Part::Head) {
        chunk.insert(chunk.end() - 1, prediction.begin(), prediction.end());
      }
      for (const Part part : chunk) {
        if (!steps_.contains(part)) {
          steps_[part] = steps_of(part, model, plan, micro_batch);
          parameters_[part] = parameters_of(steps_[part]);
        }
      }
    }
  }
}

std::vector<PlacedPart> Job::placed_parts(int stage, int chunk) const {
  const int first = first_layers_[seats_of(plan, stage)[chunk].position];
  std::vector<PlacedPart> placed;
  int earlier = 0;
  for (const Part part : chunks(stage)[chunk]) {
    placed.push_back(
        {.part = part,
         .layer = first + earlier,
         .recomputed = recomputes_whole(part) && earlier < plan.recompute_layers.value_or(earlier + 1),
         .offloaded = is_layer(part) && earlier < plan.offload_layers});
    earlier += is_layer(part) ? 1 : 0;
  }
  return placed;
}

Parameters Job::parameters(const Chunk& parts) const {
  Parameters sum;
  for (const Part part : parts) {
    sum += parameters(part);
  }
  return sum;
}

Parameters Job::stage_parameters(int stage) const {
  Parameters sum;
  for (const Chunk& chunk : chunks(stage)) {
    sum += parameters(chunk);
  }
  return sum;
}

double Job::shard_of(const Parameters& held) const {
  return held.dense / group_size(plan, Group::Shards) + held.routed / group_size(plan, Group::ExpertShards);
}

double Job::updated_of(const Parameters& held) const {
  return shard_of(held) / (plan.zero > 0 ? group_size(plan, Group::OppositeStages) : 1);
}

Bytes Job::stored_size(const Parameters& weights) const {
  const double narrow =
      training.narrow_weights && weights.quantised > 0 ? weights.quantised / weights.total() : 0;
  return narrow * element_size(micro_batch.weights) + (1 - narrow) * weight_size();
}

Bytes Job::optimizer_state_size() const {
  return 2 * element_size(training.moment_precision) + (weight_size() < fp32_size ? fp32_size : Bytes{});
}

}  // namespace lockstep::workloads
