#include "workloads/training/chunk_pass.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "workloads/training/footprint.hpp"

namespace lockstep::workloads {
namespace {

constexpr std::string_view to_host = "to host";
constexpr std::string_view from_host = "from host";

std::string return_of(const PlacedPart& placed) {
  return fmt::format("activations of layer {}", placed.layer);
}

/// Where all tensor-parallel ranks hold the same tensor, each sends a slice and the receivers gather it
/// (Narayanan et al., arXiv 2104.04473, section 4.1).
int boundary_slices(const Plan& plan) {
  return plan.sequence_parallel ? 1 : plan.tp;
}

}  // namespace

ChunkPass::ChunkPass(BlockBuilder& block, const Job& job, const DataParallel& data_parallel, int stage,
                     const Task& task, const Duties& duties)
    : block_(block),
      job_(job),
      data_parallel_(data_parallel),
      pass_(task.pass),
      duties_(duties),
      seat_(seats_of(job.plan, stage)[task.chunk]),
      buckets_(data_parallel.buckets(task.chunk)),
      parts_(job.placed_parts(stage, task.chunk)) {
  if (pass_ != Pass::Forward) {
    std::ranges::reverse(buckets_);
    std::ranges::reverse(parts_);
  }
  fetch_ahead();
  receive_input();
  if (parts_.empty()) {
    finish();
  }
}

void ChunkPass::before_part() {
  if (done_ == bucket_start_) {
    if (duties_.reduces_gradients && bucket_ > 0) {
      data_parallel_.reduce_gradients(block_, buckets_[bucket_ - 1], duties_.final_reduction);
    }
    if (duties_.needs_weights) {
      data_parallel_.provide_weights(block_, pass_, buckets_, bucket_);
    }
    bucket_start_ += static_cast<int>(buckets_[bucket_++].parts.size());
  }
  if (next()->offloaded && (pass_ == Pass::Backward || pass_ == Pass::InputGradients)) {
    block_.wait(return_of(*next()));
    fetch_ahead();
  }
}

void ChunkPass::after_part() {
  if (next()->offloaded && pass_ == Pass::Forward) {
    block_.start("offload activations", HostCopy{offloaded_size(*next())}, Purpose::OtherComm, to_host);
  }
  if (++done_ == std::ssize(parts_)) {
    finish();
  }
}

Group ChunkPass::toward(bool later_positions) const {
  if (seat_.returning) {
    return later_positions ? Group::PreviousStageReturning : Group::NextStageReturning;
  }
  return later_positions ? Group::NextStage : Group::PreviousStage;
}

void ChunkPass::receive_input() {
  const bool forward = pass_ == Pass::Forward;
  if (pass_ == Pass::WeightGradients || !(forward ? seat_.receives : seat_.sends)) {
    return;
  }
  const Bytes state = hidden_state(job_.model, job_.plan, job_.micro_batch);
  block_.receive(forward ? "receive activations" : "receive gradients", toward(forward),
                 state / boundary_slices(job_.plan));
  if (boundary_slices(job_.plan) > 1) {
    block_.run({"gather slices", CollectiveKind::AllGather, Group::Tp, state, Purpose::Pp});
  }
}

void ChunkPass::finish() {
  const bool forward = pass_ == Pass::Forward;
  // The neighbouring stage is waiting, so its input leaves ahead of the last gradients.
  if (pass_ != Pass::WeightGradients && (forward ? seat_.sends : seat_.receives)) {
    block_.send(forward ? "send activations" : "send gradients", toward(forward),
                hidden_state(job_.model, job_.plan, job_.micro_batch) / boundary_slices(job_.plan),
                !job_.plan.pp_overlap);
  }
  if (duties_.reduces_gradients && !buckets_.empty()) {
    data_parallel_.reduce_gradients(block_, buckets_.back(), duties_.final_reduction);
  }
  // The memory is free only once the copies are made.
  if (forward && std::ranges::any_of(parts_, &PlacedPart::offloaded)) {
    block_.wait(to_host);
  }
}

void ChunkPass::fetch_ahead() {
  while (fetched_ < std::ssize(parts_) && (pass_ == Pass::Backward || pass_ == Pass::InputGradients)) {
    if (const PlacedPart& placed = parts_[fetched_++]; placed.offloaded) {
      block_.start("fetch activations", HostCopy{offloaded_size(placed)}, Purpose::OtherComm, from_host,
                   return_of(placed));
      return;
    }
  }
}

Bytes ChunkPass::offloaded_size(const PlacedPart& placed) const {
  const Bytes input = hidden_state(job_.model, job_.plan, job_.micro_batch);
  return footprint_of(job_.steps(placed.part), job_.plan, job_.micro_batch, input, placed.recomputed, 1).kept;
}

}  // namespace lockstep::workloads
