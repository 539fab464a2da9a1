#include "workloads/training/job.hpp"

namespace lockstep::workloads {
namespace {

Batch micro_batch_of(const Plan& plan, const Training& training) {
  const Precision activations = training.precision == Precision::Fp8 ? Precision::Bf16 : training.precision;
  const bool flash = training.attention == AttentionKernel::Flash;
  return {.sequences = plan.micro_batch,
          .queries = training.seq_len,
          .keys = training.seq_len,
          .activations = activations,
          .products = training.precision,
          .weights = training.precision,
          .cache = activations,
          .training = true,
          .fused_attention = flash,
          .fused_loss = training.fused_loss.value_or(flash),
          .dropout = training.dropout.value_or(!flash),
          .expert_capacity = training.capacity_factor.value_or(1)};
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
      pipeline{plan.pp, plan.virtual_stages, micro_batches(plan, training)},
      zero(divides_weights(model, plan) ? plan.zero : 0),
      chunks_(chunks_of_each_stage(model, plan)) {
  for (const std::vector<Chunk>& stage : chunks_) {
    for (const Chunk& chunk : stage) {
      for (const Part part : chunk) {
        if (!steps_.contains(part)) {
          steps_[part] = steps_of(part, model, plan, micro_batch);
          parameters_[part] = parameters_of(steps_[part]);
        }
      }
    }
  }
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

}  // namespace lockstep::workloads
