#include "workloads/serving/inference.hpp"

#include <fmt/format.h>

#include <algorithm>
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
  const bool has_curve = distribution->median || distribution->sigma;
  const bool has_bars = distribution->values || distribution->weights;
  const bool log_normal = distribution->median && distribution->sigma && !has_bars;
  const bool histogram = distribution->values && !distribution->values->empty() && !has_curve;
  const bool uniform = distribution->min && distribution->max && !has_curve && !has_bars;
  if (!log_normal && !histogram && !uniform) {
    problems.add(key,
                 R"(is no kind of distribution. Give median and sigma, as in {"median": 600, "sigma": 1}; )"
                 R"(values, as in {"values": [128, 4096], "weights": [9, 1]}; or min and max)");
    return;
  }
  if (distribution->max && distribution->min > distribution->max) {
    problems.add(key + ".min",
                 fmt::format("{} is above max, {}. Lower it", *distribution->min, *distribution->max));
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

void check_load(const Inference& inference, Problems& problems) {
  const bool has_trace = inference.load && inference.load->trace;
  for (const auto& [key, length] : {std::pair("inference.input_tokens", &inference.input_tokens),
                                    std::pair("inference.output_tokens", &inference.output_tokens)}) {
    if (!has_trace && *length == Length{}) {
      problems.add(key,
                   "this required key is missing; give a length such as 1024, or an inference.load.trace");
    }
  }
  if (!inference.load) {
    for (const auto& [key, is_given] : {std::pair("inference.prefill", inference.prefill.has_value()),
                                        std::pair("inference.targets", inference.targets.has_value())}) {
      if (is_given) {
        problems.add(key, R"(needs a load; add one, such as "load": {"requests_per_s": 10}, or remove this)");
      }
    }
    return;
  }
  check(*inference.load, problems);
  if (const int* prompt = std::get_if<int>(&inference.input_tokens);
      prompt != nullptr && *prompt > 0 && inference.load->shared_prefix_tokens > *prompt) {
    problems.add("inference.load.shared_prefix_tokens",
                 fmt::format("is more than the whole prompt of {} tokens; lower it", with_commas(*prompt)));
  }
  if (inference.targets && !inference.targets->ttft && !inference.targets->time_per_token) {
    problems.add("inference.targets",
                 R"(names no target; give ttft or time_per_token, as in {"ttft": "2s"})");
  }
}

void check_prefill(const Inference& inference, const Model& model, const Plan& plan, Problems& problems,
                   Warnings& warnings) {
  Plan own = prefill_plan(inference, plan);
  Problems of_pool;
  Warnings noticed;
  resolve(own, model, inference.prefill->gpus, of_pool, noticed);
  try {
    of_pool.throw_if_any();
  } catch (const InputError& error) {
    problems.add("inference.prefill",
                 fmt::format("its gpus, tp, pp and ep make no valid plan: {}", error.what()));
  }
  for (const std::string& warning : noticed) {
    if (std::ranges::count(warnings, warning) == 0) {
      warnings.push_back("inference.prefill: " + warning);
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
  keys.optional(
      "min", distribution.min,
      "The least length in tokens. With only `min` and `max`, all lengths between them are equally frequent",
      length_range);
}

void describe(Keys& keys, Inference& inference) {
  keys.optional("input_tokens", inference.input_tokens, Length{},
                "The length of each prompt in tokens, or a distribution of lengths. Only a load with a trace "
                "needs none",
                length_range);
  keys.optional("output_tokens", inference.output_tokens, Length{},
                "The length of each answer in tokens, or a distribution of lengths. Only a load with a trace "
                "needs none",
                length_range);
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
  keys.optional("load", inference.load,
                "The requests that arrive. With this key, replicas batch continuously instead of serving one "
                "fixed batch");
  keys.section("scheduler", inference.scheduler,
               "The settings of each replica's scheduler. Their defaults are those of `software.engine`");
  keys.add(
      "router", inference.router, Balancing::LeastLoaded,
      "How a request's replica is chosen: by the fewest unfinished requests, in turn, or by how much of its "
      "prompt is cached as well as by load");
  keys.optional("prefill", inference.prefill,
                "Runs prefill on GPUs of its own, which send each prompt's KV cache to a decoding replica");
  keys.optional("targets", inference.targets,
                "Latency targets. The result then gives the highest rate of requests that meets them");
}

Plan prefill_plan(const Inference& inference, Plan plan) {
  const PrefillPool& pool = *inference.prefill;
  if (pool.pp.value_or(plan.pp) != plan.pp) {
    plan.layers_per_stage.reset();
  }
  plan.tp = pool.tp.value_or(plan.tp);
  plan.pp = pool.pp.value_or(plan.pp);
  plan.ep = pool.ep.value_or(plan.ep);
  plan.dp.reset();
  return plan;
}

void check_requests(const Inference& inference, Problems& problems) {
  check_length(inference.input_tokens, "inference.input_tokens", problems);
  check_length(inference.output_tokens, "inference.output_tokens", problems);
  check_load(inference, problems);
}

void check(const Inference& inference, const Model& model, const Plan& plan, Problems& problems,
           Warnings& warnings) {
  check_requests(inference, problems);
  check_plan(plan, problems, warnings);
  if (inference.prefill) {
    check_prefill(inference, model, plan, problems, warnings);
  }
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
