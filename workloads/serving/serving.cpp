#include "workloads/serving/serving.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "workloads/layers/chunks.hpp"
#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {
namespace {

/// Integers are widened to FP16, and narrow products write BF16.
Precision activations_for(Precision weights) {
  if (is_weight_only(weights)) {
    return Precision::Fp16;
  }
  return is_narrow_float(weights) ? Precision::Bf16 : weights;
}

/// What one GPU holds for one part of the model.
struct PartMemory {
  Bytes weights;
  Bytes kv_cache;
  /// The operands of its largest product.
  Bytes working;
};

Bytes size_of(const Cache& cache, const Demand& demand) {
  return (cache.windowed ? demand.windowed_tokens : demand.cached_tokens) * cache.per_token +
         static_cast<double>(demand.sequences) * cache.per_sequence;
}

PartMemory memory_of(Part part, const Serving& serving, const Demand& demand) {
  const Batch decode = serving.batch_of({{demand.sequences, 1, 2}});
  const Batch prefill = serving.batch_of({{1, demand.pass_tokens, demand.pass_tokens}});
  PartMemory memory;
  for (const Batch& batch : {prefill, decode}) {
    const LayerSteps steps = steps_of(part, serving.model, serving.plan, batch);
    memory.weights = serving.weights_of(steps);
    for (const LayerStep& step : steps) {
      if (const auto* linear = std::get_if<Linear>(&step.work)) {
        const Matmul& product = linear->product;
        const double values = static_cast<double>(product.batch * product.m) * (product.k + product.n);
        memory.working = std::max(memory.working, values * element_size(batch.activations));
      }
      memory.kv_cache = std::max(memory.kv_cache, size_of(step.cache, demand));
    }
  }
  return memory;
}

/// Each stage runs its parts in one go.
std::vector<Chunk> parts_of_each_stage(const Serving& serving) {
  std::vector<Chunk> stages;
  for (std::vector<Chunk>& chunks : chunks_of_each_stage(serving.model, serving.plan)) {
    stages.push_back(std::move(chunks.front()));
  }
  return stages;
}

}  // namespace

Serving::Serving(const Model& model, Plan plan, const Inference& inference)
    : model(model), plan(std::move(plan)), inference(inference), offloaded_share(this->plan.pp) {
  // One token a sequence is too little to divide, so serving engines sum with an all-reduce.
  this->plan.sequence_parallel = model.experts > 0 && this->plan.expert_slices() != this->plan.tp;
  this->plan.schedule = Schedule::OneForwardOneBackward;
}

Batch Serving::batch_of(const ForwardPass& pass) const {
  Cohort sum{0, 0, 0};
  for (const Cohort& cohort : pass) {
    sum.sequences += cohort.sequences;
    sum.queries += cohort.sequences * cohort.queries;
    sum.keys += cohort.sequences * cohort.keys;
  }
  if (const auto decoding = std::ranges::count_if(pass, &Cohort::decodes);
      decoding > 0 && decoding < std::ssize(pass)) {
    sum = {1, sum.queries, sum.queries};
  }
  const Precision activations = activations_for(inference.precision);
  return {.sequences = sum.sequences,
          .queries = divide_up(sum.queries, sum.sequences),
          .keys = divide_up(sum.keys, sum.sequences),
          .activations = activations,
          .products = is_narrow_float(inference.precision) ? inference.precision : activations,
          .weights = inference.precision,
          .cache = inference.kv_precision.value_or(activations)};
}

Bytes Serving::weights_of(const LayerSteps& steps) const {
  const Parameters parameters = parameters_of(steps);
  return parameters.quantised * element_size(inference.precision) +
         (parameters.total() - parameters.quantised) * element_size(activations_for(inference.precision));
}

Demand demand_of(const std::vector<Requests>& batches, const Model& model, const Inference& inference) {
  Demand worst;
  for (const Requests& requests : batches) {
    Demand demand;
    std::int64_t prompts = 0;
    for (const Request& request : requests) {
      const int tokens = request.input_tokens + request.output_tokens;
      demand.cached_tokens += tokens;
      demand.windowed_tokens += std::min(tokens, model.window);
      prompts += request.input_tokens;
      worst.pass_tokens = std::max<std::int64_t>(worst.pass_tokens, request.input_tokens);
    }
    worst.sequences = std::ssize(requests);
    worst.cached_tokens = std::max(worst.cached_tokens, demand.cached_tokens);
    worst.windowed_tokens = std::max(worst.windowed_tokens, demand.windowed_tokens);
    worst.pass_tokens =
        std::max(worst.pass_tokens, std::min<std::int64_t>(prompts, inference.prefill_tokens));
  }
  return worst;
}

std::vector<StageMemory> serving_memory(const Serving& serving, const Demand& demand) {
  // The hidden state, and the branch that will be added to it.
  const Bytes states = 2 * hidden_state(serving.model, serving.plan,
                                        serving.batch_of({{1, demand.pass_tokens, demand.pass_tokens}}));
  std::map<Part, PartMemory> of_part;
  std::vector<StageMemory> stages;
  for (const Chunk& parts : parts_of_each_stage(serving)) {
    StageMemory& stage = stages.emplace_back(StageMemory{.groups = groups_of_a_rank(serving.plan, false)});
    for (const Part part : parts) {
      if (!of_part.contains(part)) {
        of_part[part] = memory_of(part, serving, demand);
      }
      const PartMemory& memory = of_part[part];
      stage.layers += is_layer(part) ? 1 : 0;
      stage.weights += memory.weights;
      stage.kv_cache += memory.kv_cache;
      stage.activations = std::max(stage.activations, states + memory.working);
    }
  }
  // Sampling reads all logits in FP32.
  stages.back().buffers =
      static_cast<double>(demand.sequences) * serving.model.outputs.value_or(serving.model.vocab) * statistic;
  return stages;
}

Bytes offload(Serving& serving, std::vector<StageMemory>& stages, Bytes capacity) {
  const std::vector<Chunk> parts = parts_of_each_stage(serving);
  const Batch token = serving.batch_of({{}});
  Bytes most;
  for (size_t index = 0; index < stages.size(); ++index) {
    StageMemory& stage = stages[index];
    if (stage.total() <= capacity || stage.layers == 0) {
      continue;
    }
    Bytes layers;
    Bytes largest;
    for (const Part part : parts[index]) {
      const Bytes weights =
          is_layer(part) ? serving.weights_of(steps_of(part, serving.model, serving.plan, token)) : Bytes{};
      layers += weights;
      largest = std::max(largest, weights);
    }
    // The layer that is running must be whole, so it needs room for what it fetches.
    stage.buffers += largest;
    const Bytes moved = std::min(layers, Bytes{std::ceil((stage.total() - capacity).value) + 1});
    stage.weights -= moved;
    serving.offloaded_share[index] = moved / layers;
    most = std::max(most, moved);
  }
  return most;
}

}  // namespace lockstep::workloads
