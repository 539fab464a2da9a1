#include "workloads/serving/inference.hpp"

#include <fmt/format.h>

#include <numeric>
#include <string>
#include <utility>

#include "common/text.hpp"
#include "workloads/model/model.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {
namespace {

constexpr Range length_range = between(1, longest_sequence);

void check_length(const Length& length, const std::string& key, Problems& problems) {
  const auto* distribution = std::get_if<LengthDistribution>(&length);
  if (distribution == nullptr) {
    return;
  }
  const bool log_normal =
      distribution->median && distribution->sigma && !distribution->values && !distribution->weights;
  const bool histogram =
      distribution->values && !distribution->values->empty() && !distribution->median && !distribution->sigma;
  if (!log_normal && !histogram) {
    problems.add(
        key,
        "is neither kind of distribution. Give median and sigma, as in {\"median\": 600, \"sigma\": 1}, or "
        "values, as in {\"values\": [128, 4096], \"weights\": [9, 1]}");
    return;
  }
  if (const auto& weights = distribution->weights) {
    if (weights->size() != distribution->values->size()) {
      problems.add(key + ".weights", fmt::format("has {} weights for {} values. Give one for each",
                                                 weights->size(), distribution->values->size()));
    } else if (std::accumulate(weights->begin(), weights->end(), 0.0) == 0) {
      problems.add(key + ".weights", "are all 0. Give at least one a positive weight");
    }
  }
}

void check_plan(const Plan& plan, Problems& problems, Warnings& warnings) {
  if (plan.cp > 1) {
    problems.add(
        "plan.cp",
        fmt::format("{} is for training; inference divides a model by tp, pp and ep. Set it to 1", plan.cp));
  }
  if (shape_of(plan.schedule) == PipelineShape::V) {
    problems.add("plan.schedule",
                 fmt::format("{} is for training, and gives each stage two chunks. Remove it",
                             name_of(plan.schedule)));
  } else if (plan.virtual_stages > 1) {
    problems.add(
        "plan.virtual_stages",
        fmt::format("{} is for training; in inference each stage runs its layers in one go. Set it to 1",
                    plan.virtual_stages));
  }
  const Plan usual;
  const std::pair<const char*, bool> changed[] = {
      {"micro_batch", plan.micro_batch != usual.micro_batch},
      {"tp_gradient_overlap", plan.tp_gradient_overlap.has_value()},
      {"dtensor", plan.dtensor.has_value()},
      {"cp_exchange", plan.cp_exchange != usual.cp_exchange},
      {"schedule", plan.schedule != usual.schedule},
      {"sync_every", plan.sync_every != usual.sync_every},
      {"sync_overlap", plan.sync_overlap},
      {"sync_precision", plan.sync_precision != usual.sync_precision},
      {"zero", plan.zero != usual.zero},
      {"shard_group", plan.shard_group.has_value()},
      {"dp_overlap", plan.dp_overlap != usual.dp_overlap},
      {"bucket", plan.bucket.has_value()},
      {"prefetch", plan.prefetch != usual.prefetch},
      {"reshard_after_forward", plan.reshard_after_forward != usual.reshard_after_forward},
      {"recompute", plan.recompute != usual.recompute},
      {"free_activations", plan.free_activations != usual.free_activations},
      {"recompute_modules", plan.recompute_modules.has_value()},
      {"recompute_layers", plan.recompute_layers.has_value()},
      {"offload_optimizer", plan.offload_optimizer},
      {"offload_layers", plan.offload_layers > 0},
      {"expert_overlap", plan.expert_overlap.has_value()}};
  for (const auto& [key, is_changed] : changed) {
    if (is_changed) {
      warnings.push_back(fmt::format("plan.{} is for training, and has no effect on inference", key));
    }
  }
}

void check_positions(const Inference& inference, const Model& model, Warnings& warnings) {
  const int* input = std::get_if<int>(&inference.input_tokens);
  const int* output = std::get_if<int>(&inference.output_tokens);
  if (input != nullptr && output != nullptr && model.learned_positions > 0 &&
      *input + *output > model.learned_positions) {
    warnings.push_back(
        fmt::format("a sequence reaches {} tokens, but the model has learned only {} positions",
                    with_commas(*input + *output), with_commas(model.learned_positions)));
  }
}

}  // namespace

void describe(Keys& keys, LengthDistribution& distribution) {
  keys.optional("median", distribution.median, "For a log-normal distribution, the median length in tokens",
                length_range);
  keys.optional("sigma", distribution.sigma,
                "For a log-normal distribution, the standard deviation of the length's natural logarithm",
                between(0, 5));
  keys.optional(
      "values", distribution.values,
      "For a histogram, the lengths that occur, in tokens. Give either this, or `median` and `sigma`",
      length_range);
  keys.optional(
      "weights", distribution.weights,
      "For a histogram, the relative frequency of each of the `values`. By default all are equally frequent");
  keys.optional("max", distribution.max,
                "The greatest length in tokens. Longer sequences are cut to this length", length_range);
}

void describe(Keys& keys, Inference& inference) {
  keys.require("input_tokens", inference.input_tokens,
               "The length of each prompt in tokens, or a distribution of lengths", length_range);
  keys.require("output_tokens", inference.output_tokens,
               "The length of each answer in tokens, or a distribution of lengths", length_range);
  keys.add("batch", inference.batch, 1,
           "The number of sequences that each replica of the model serves at once. `max` chooses the most "
           "that fit in memory",
           between(1, largest_batch));
  keys.add("precision", inference.precision, Precision::Bf16,
           "The number format of the layers' weights. With fp8 and fp4, matrix multiplies also run in that "
           "format. With int8 "
           "and int4, they run in 16 bits");
  keys.optional(
      "kv_precision", inference.kv_precision,
      "The number format of the KV cache. The default is a 16-bit format, or fp32 if `precision` is fp32");
  keys.add("offload", inference.offload, false,
           "If the weights do not all fit on the GPU, keep the rest in host memory and fetch them over PCIe "
           "for every token");
  keys.add("prefill_tokens", inference.prefill_tokens, 16384,
           "The greatest number of prompt tokens to process in one forward pass. A longer prompt is not "
           "split, but gets a pass of its own",
           length_range);
}

void check(const Inference& inference, const Model& model, const Plan& plan, Problems& problems,
           Warnings& warnings) {
  check_length(inference.input_tokens, "inference.input_tokens", problems);
  check_length(inference.output_tokens, "inference.output_tokens", problems);
  check_plan(plan, problems, warnings);
  check_positions(inference, model, warnings);
  if (model.mtp_layers > 0) {
    warnings.emplace_back("model.mtp_layers is for training, and has no effect on inference");
  }
  if (model.quantization && *model.quantization != name_of(inference.precision)) {
    warnings.push_back(
        fmt::format("model.quantization is not used: the model is saved as {}, but it is served in {}; set "
                    "inference.precision",
                    quote(*model.quantization), name_of(inference.precision)));
  }
}

}  // namespace lockstep::workloads
