#include "workloads/training/data_parallel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {
namespace {

using enum CollectiveKind;

constexpr std::string_view dp_stream = "dp";
constexpr std::string_view averaging_stream = "sites";

/// Megatron's default bucket grows with the group, so that each rank's piece stays large. FSDP's unit is
/// one layer.
Bytes bucket_size(const Job& job) {
  constexpr double least_parameters = 40e6;
  constexpr double parameters_per_rank = 1e6;
  const double parameters = std::max(least_parameters, parameters_per_rank * job.plan.cp * *job.plan.dp);
  return job.plan.bucket.value_or(job.zero >= 2 ? Bytes{} : parameters * job.gradient_size());
}

std::string arrival_of(const Bucket& bucket) {
  return fmt::format("weights of bucket {}", bucket.number);
}

bool yields_weight_gradients(const Task& task) {
  return task.pass == Pass::Backward || task.pass == Pass::WeightGradients;
}

std::vector<Transfer> without_empty(std::vector<Transfer> transfers, const Plan& plan) {
  std::erase_if(transfers, [&](const Transfer& transfer) {
    return transfer.bytes == Bytes{} || group_size(plan, transfer.group) == 1;
  });
  return transfers;
}

}  // namespace

DataParallel::DataParallel(const Job& job, int stage)
    : job_(job), stage_(stage), held_(job.stage_parameters(stage)) {
  int count = 0;
  for (const Chunk& chunk : job.chunks(stage)) {
    std::vector<Bucket>& buckets = buckets_.emplace_back();
    for (const Part part : chunk) {
      if (buckets.empty() || buckets.back().parameters.total() * job.gradient_size() >= bucket_size(job)) {
        buckets.push_back({.number = count++});
      }
      buckets.back().parts.push_back(part);
      buckets.back().parameters += job.parameters(part);
    }
  }
}

std::vector<Duties> DataParallel::duties_of(const Tasks& tasks) const {
  const Plan& plan = job_.plan;
  std::vector<Duties> duties(tasks.size());
  std::vector<int> in_flight(buckets_.size());
  std::vector<int> started(buckets_.size());
  std::vector<int> unfinished(buckets_.size());
  for (const Task& task : tasks) {
    unfinished[task.chunk] += yields_weight_gradients(task) ? 1 : 0;
  }
  for (size_t index = 0; index < tasks.size(); ++index) {
    const Task& task = tasks[index];
    Duties& duty = duties[index];
    if (task.pass == Pass::Forward) {
      const bool still_whole = in_flight[task.chunk]++ > 0 && !plan.reshard_after_forward;
      duty.needs_weights = job_.zero == 3 ? !still_whole : plan.dp_overlap && started[task.chunk]++ == 0;
    } else if (task.pass != Pass::WeightGradients) {
      --in_flight[task.chunk];
      duty.needs_weights = job_.zero == 3 && plan.reshard_after_forward;
    }

    if (yields_weight_gradients(task) && reduces_in_passes()) {
      const auto next = std::find_if(tasks.begin() + index + 1, tasks.end(), yields_weight_gradients);
      const bool ends_run = next == tasks.end() || next->chunk != task.chunk;
      duty.final_reduction = --unfinished[task.chunk] == 0;
      duty.reduces_gradients =
          duty.final_reduction || job_.scatters_every_micro_batch() || (job_.zero >= 2 && ends_run);
    }
  }
  return duties;
}

void DataParallel::begin_step(BlockBuilder& program) const {
  for (const Transfer& transfer : job_.plan.sync_overlap ? averagings() : std::vector<Transfer>{}) {
    program.start(transfer, averaging_stream);
  }
  if (job_.zero == 3 || !job_.plan.dp_overlap) {
    return;
  }
  for (const std::vector<Bucket>& buckets : buckets_) {
    for (const Bucket& bucket : buckets) {
      start_gathers(program, bucket);
    }
  }
}

void DataParallel::provide_weights(BlockBuilder& pass, Pass kind, const std::vector<Bucket>& in_order,
                                   int position) const {
  const Bucket& bucket = in_order[position];
  if (job_.zero < 3) {
    await_gathers(pass, bucket);
    return;
  }

  // As in FSDP, the embedding and the head stay whole between the forward and the backward pass.
  const auto is_sharded = [&](const Bucket& candidate) {
    return kind == Pass::Forward || std::any_of(candidate.parts.begin(), candidate.parts.end(), is_layer);
  };
  const int ahead = job_.plan.dp_overlap ? job_.plan.prefetch : 0;
  const int end = std::min<int>(position + ahead + 1, std::ssize(in_order));
  for (int next = position == 0 ? 0 : position + ahead; next < end; ++next) {
    if (is_sharded(in_order[next])) {
      start_gathers(pass, in_order[next]);
    }
  }
  if (is_sharded(bucket)) {
    await_gathers(pass, bucket);
    cast_weights(pass, bucket.parameters, Purpose::Compute);
  }
}

void DataParallel::reduce_gradients(BlockBuilder& pass, const Bucket& bucket, bool final_reduction) const {
  if (job_.scatters_every_micro_batch()) {
    // The products' results are copied into one buffer, and what comes back is added to the shard.
    const Bytes packed = bucket.parameters.total() * (job_.weight_size() + job_.gradient_size());
    pass.compute("pack gradients",
                 MemoryPass{packed + 3 * job_.shard_of(bucket.parameters) * job_.gradient_size()});
  }
  for (const Transfer& reduction : reductions(bucket.parameters, final_reduction)) {
    if (job_.plan.dp_overlap) {
      pass.start(reduction, dp_stream);
    } else {
      pass.run(reduction);
    }
  }
}

void DataParallel::end_step(BlockBuilder& program) const {
  const std::vector<Transfer> all_reductions = reductions(held_, true);
  if (!reduces_in_passes()) {
    for (const Transfer& reduction : all_reductions) {
      program.run(reduction);
    }
  } else if (job_.plan.dp_overlap && !all_reductions.empty()) {
    program.wait(dp_stream);
  }
  sum_tied_gradients(program);
  const double shard = job_.shard_of(held_);
  const bool shares_update = job_.updated_of(held_) < shard;
  program.run({"gradients of both directions", shares_update ? ReduceScatter : AllReduce,
               Group::OppositeStages, shard * job_.gradient_size(), Purpose::Dp});
  update_weights(program);
  average_with_other_sites(program);
  if (shares_update) {
    program.run({"weights of both directions", AllGather, Group::OppositeStages,
                 shard * job_.stored_size(held_), Purpose::Dp});
  }
  if (job_.zero < 3) {
    if (!job_.plan.dp_overlap) {
      for (const Transfer& gather : gathers(held_)) {
        program.run(gather);
      }
    }
    cast_weights(program, held_, Purpose::Optimizer);
  }
}

std::vector<Transfer> DataParallel::gathers(const Parameters& parameters) const {
  const Bytes size = job_.stored_size(parameters);
  return without_empty(
      {{"weights", AllGather, Group::Shards, parameters.dense * size, Purpose::Dp},
       {"expert weights", AllGather, Group::ExpertShards, parameters.routed * size, Purpose::Dp}},
      job_.plan);
}

std::vector<Transfer> DataParallel::reductions(const Parameters& parameters, bool final_reduction) const {
  std::vector<Transfer> transfers;
  const auto add = [&](const std::string& name, double count, Group shards, Group replicas) {
    const Bytes bytes = count * job_.gradient_size();
    transfers.push_back({name, ReduceScatter, shards, bytes, Purpose::Dp});
    if (final_reduction) {
      transfers.push_back({name, AllReduce, replicas, bytes / group_size(job_.plan, shards), Purpose::Dp});
    }
  };
  add("gradients", parameters.dense, Group::Shards, Group::Replicas);
  add("expert gradients", parameters.routed, Group::ExpertShards, Group::ExpertReplicas);
  return without_empty(std::move(transfers), job_.plan);
}

/// A step has its share of what the sites do once in `sync_every` steps. The holders of the same weights in a
/// site each send a different part, and then pass round what they do not shard.
std::vector<Transfer> DataParallel::averagings() const {
  const Plan& plan = job_.plan;
  if (plan.islands() == 1) {
    return {};
  }
  const double dense = held_.dense / group_size(plan, Group::Shards);
  const double routed = held_.routed / group_size(plan, Group::ExpertShards);
  const double part =
      dense / group_size(plan, Group::Replicas) + routed / group_size(plan, Group::ExpertReplicas);
  const Bytes each = element_size(plan.sync_precision) / plan.sync_every;
  std::vector<Transfer> transfers = {
      {"changes of weights", AllReduce, Group::Islands, part * each, Purpose::Dp},
      {"averaged weights", AllGather, Group::Replicas, dense * each, Purpose::Dp},
      {"averaged expert weights", AllGather, Group::ExpertReplicas, routed * each, Purpose::Dp}};
  for (Transfer& transfer : transfers) {
    transfer.every = plan.sync_every;
  }
  return without_empty(std::move(transfers), plan);
}

void DataParallel::average_with_other_sites(BlockBuilder& program) const {
  const std::vector<Transfer> transfers = averagings();
  if (!job_.plan.sync_overlap) {
    std::ranges::for_each(transfers, [&](const Transfer& transfer) { program.run(transfer); });
  } else if (!transfers.empty() && stages_wait()) {
    program.wait(averaging_stream);
  }
}

void DataParallel::start_gathers(BlockBuilder& block, const Bucket& bucket) const {
  for (const Transfer& gather : gathers(bucket.parameters)) {
    block.start(gather, dp_stream, arrival_of(bucket));
  }
}

void DataParallel::await_gathers(BlockBuilder& block, const Bucket& bucket) const {
  if (!gathers(bucket.parameters).empty()) {
    block.wait(arrival_of(bucket));
  }
}

/// Narrow products need the weights in both layouts. If they are stored narrow, only the second is made.
void DataParallel::cast_weights(BlockBuilder& block, const Parameters& parameters, Purpose purpose) const {
  if (parameters.quantised > 0) {
    const Bytes each = (job_.training.narrow_weights ? Bytes{} : job_.weight_size()) +
                       2 * element_size(job_.micro_batch.weights);
    block.compute("cast weights", MemoryPass{parameters.quantised * each}, purpose);
  }
}

void DataParallel::sum_tied_gradients(BlockBuilder& program) const {
  const Plan& plan = job_.plan;
  const bool held_twice =
      (job_.model.tied_embeddings || job_.model.mtp_layers > 0) && !ends_share_a_stage(plan);
  if (held_twice && stages_wait() && (stage_ == 0 || stage_ == plan.pp - 1)) {
    const double positions = static_cast<double>(job_.model.learned_positions) * job_.model.hidden;
    const Parameters table = {.dense = job_.parameters(Part::Embedding).dense - positions};
    const double count = job_.zero >= 2 ? job_.shard_of(table) : table.dense;
    program.run({"tied embedding gradients", AllReduce, Group::PipelineEnds, count * job_.gradient_size(),
                 Purpose::Pp});
  }
}

/// Adam with gradient clipping. The norm is that of all gradients, so every rank waits for the slowest,
/// unless the schedule lets a stage go on and check the norm afterwards.
void DataParallel::update_weights(BlockBuilder& program) const {
  const double updated = job_.updated_of(held_);
  const Bytes gradients = updated * job_.gradient_size();
  const auto pass = [&](const char* name, Bytes bytes) {
    program.compute(name, MemoryPass{bytes}, Purpose::Optimizer);
  };

  if (job_.training.precision == Precision::Fp16) {
    pass("unscale gradients", 2 * gradients);
  }
  pass("gradient norm", gradients);
  program.run({"gradient norm", AllReduce, Group::Tp, fp32_size, Purpose::Tp});
  program.run({"gradient norm", AllReduce, Group::Shards, fp32_size, Purpose::Dp});
  if (stages_wait()) {
    program.run({"gradient norm", AllReduce, Group::Pipeline, fp32_size, Purpose::Pp});
  }
  pass("clip gradients", 2 * gradients);

  if (job_.plan.offload_optimizer) {
    // The link carries one piece of the state back while it brings the next.
    program.compute("fetch optimizer state", HostCopy{updated * job_.optimizer_state_size()},
                    Purpose::Optimizer);
  }
  // The master weight and both moments are read and written.
  pass("adam", gradients + updated * 2 * job_.checkpoint_size());
  if (job_.weight_size() < fp32_size) {
    pass("narrow weights", updated * (fp32_size + job_.weight_size()));
  }
  pass("clear gradients", (job_.zero >= 2 ? job_.shard_of(held_) : held_.total()) * job_.gradient_size());
}

}  // namespace lockstep::workloads
