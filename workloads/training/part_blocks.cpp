#include "workloads/training/part_blocks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "common/names.hpp"
#include "workloads/layers/passes.hpp"
#include "workloads/training/expert_load.hpp"

namespace lockstep::workloads {
namespace {

/// Removes and returns the operations up to the next one that waits for `event`.
std::span<const Operation> take_until_wait(std::span<const Operation>& operations, int event) {
  const auto waits = [&](const Operation& operation) {
    return std::ranges::count(operation.after, event) > 0;
  };
  const auto end =
      operations.empty() ? operations.end() : std::find_if(operations.begin() + 1, operations.end(), waits);
  const std::span<const Operation> taken(operations.begin(), end);
  operations = operations.subspan(taken.size());
  return taken;
}

}  // namespace

int PartBlocks::of(const PlacedPart& placed, Pass pass) {
  const std::optional<int> load = load_of(placed);
  const auto [entry, is_new] = blocks_.try_emplace({placed.part, pass, placed.recomputed, load});
  if (is_new) {
    entry->second = write(placed, pass, load);
  }
  return entry->second;
}

int PartBlocks::of_pair(const PlacedPart& forward, const PlacedPart& backward) {
  const std::pair halves = {of(forward, Pass::Forward), of(backward, Pass::Backward)};
  const auto [entry, is_new] = pairs_.try_emplace(halves);
  if (is_new) {
    entry->second = interleave(halves.first, halves.second);
  }
  return entry->second;
}

std::optional<int> PartBlocks::load_of(const PlacedPart& placed) {
  if (!has_experts(placed.part)) {
    return std::nullopt;
  }
  const int draw = job_.training.expert_load ? 0 : placed.layer % distinct_expert_loads;
  const auto [entry, is_new] = loads_.try_emplace(draw);
  if (is_new) {
    if (std::optional<Load> load = expert_load(job_.model, job_.plan, job_.training, seed_, draw)) {
      entry->second = trace_.add(std::move(*load));
    }
  }
  return entry->second;
}

int PartBlocks::write(const PlacedPart& placed, Pass pass, std::optional<int> load) {
  BlockBuilder block(trace_, fmt::format("{} {}", name_of(placed.part), name_of(pass)));
  PassWriter writer(block, job_.plan, job_.micro_batch, load);
  const LayerSteps& steps = job_.steps(placed.part);
  const bool accumulates =
      job_.training.gradient_precision == Precision::Fp32 && !job_.scatters_every_micro_batch();
  switch (pass) {
    case Pass::Forward:
      writer.forward(steps);
      break;
    case Pass::Backward:
      writer.recompute(steps, placed.recomputed);
      writer.backward(steps, accumulates);
      break;
    case Pass::InputGradients:
      writer.recompute(steps, placed.recomputed);
      writer.input_gradients(steps);
      break;
    case Pass::WeightGradients:
      writer.weight_gradients(steps, accumulates);
      break;
  }
  return std::move(block).finish();
}

/// The backward pass goes first, since it sends its tokens at once. That gives Megatron's order: attention
/// forward, experts backward, experts forward, attention backward.
int PartBlocks::interleave(int forward, int backward) {
  BlockBuilder block(trace_,
                     fmt::format("{} with {}", trace_.block(forward).name, trace_.block(backward).name));
  std::span<const Operation> forward_left = trace_.block(forward).operations;
  std::span<const Operation> backward_left = trace_.block(backward).operations;
  while (!forward_left.empty() || !backward_left.empty()) {
    block.copy(take_until_wait(backward_left, trace_.event(backward_tokens)));
    block.copy(take_until_wait(forward_left, trace_.event(forward_tokens)));
  }
  return std::move(block).finish();
}

}  // namespace lockstep::workloads
