#include "cli/summaries/inference.hpp"

#include <fmt/core.h>

#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using analysis::InferenceResult;

std::string length_text(const workloads::Length& length, double mean) {
  return with_commas(mean) + (std::holds_alternative<int>(length) ? "" : " (mean)");
}

Rows speed_rows(const InferenceResult& result, int gpus) {
  std::string throughput = three_figures(result.output_tokens_per_s) + " output tokens/s";
  if (gpus > 1) {
    throughput += fmt::format(", {} a GPU", three_figures(result.output_tokens_per_s / gpus));
  }
  Rows rows = {
      {"First token", pretty(result.ttft) + (result.batch > 1 ? " until the whole batch has it" : "")},
      {"Each later token", pretty(result.time_per_token)},
      {"Whole batch", pretty(result.total.time)},
      {"Throughput", throughput}};
  if (const auto& price = result.usd_per_million_output_tokens) {
    rows.push_back({"Cost", fmt::format("${} a million output tokens", three_figures(*price))});
  } else {
    rows.push_back({"Cost", "unknown; set cluster.price_per_gpu_hour"});
  }
  return rows;
}

Rows memory_rows(const InferenceResult& result) {
  const workloads::StageMemory& stage = result.memory.stages[result.memory.fullest_stage];
  return {{"weights", pretty(stage.weights),
           result.offloaded > Bytes{} ? "and " + pretty(result.offloaded) + " in host memory" : ""},
          {"KV cache", pretty(stage.kv_cache), ""},
          {"activations and buffers", pretty(stage.activations + stage.buffers), ""},
          {"driver and engine", pretty(analysis::overhead_of(stage)), ""},
          {"total", pretty(result.memory.reserved),
           fmt::format("of {}, {}", pretty(result.memory.capacity),
                       result.memory.fits ? "fits" : "DOES NOT FIT")}};
}

std::string fewest_text(const std::optional<analysis::ReplicaShape>& replica) {
  if (!replica) {
    return "  No split by tp and pp holds this batch.\n";
  }
  return fmt::format("  The fewest GPUs that hold this batch with nothing offloaded: {} (tp {} x pp {}).\n",
                     with_commas(replica->gpus()), replica->tp, replica->pp);
}

Rows breakdown_rows(const InferenceResult& result) {
  Rows rows;
  for (const auto& [name, time] : analysis::parts_of(result.total.breakdown)) {
    add_share_row(rows, name == "other_comm" ? "fetching weights" : label_of_part(name), time,
                  result.total.time);
  }
  return rows;
}

}  // namespace

std::string inference_summary(const analysis::RunResult& result) {
  const InferenceResult& served = *result.inference;
  const workloads::Inference& inference = *result.scenario.inference;
  std::string text = fmt::format("{} weights; a batch of {} a replica; tokens a sequence: {} in, {} out\n\n",
                                 name_of(inference.precision), with_commas(served.batch),
                                 length_text(inference.input_tokens, served.input_tokens),
                                 length_text(inference.output_tokens, served.output_tokens));
  text += columns(speed_rows(served, result.scenario.cluster.gpus), "ll");
  text += "\nMemory of the fullest GPU\n" + columns(memory_rows(served), "lrl") +
          fewest_text(served.smallest_replica);
  text += "\nWhere the time goes (mean over GPUs)\n" + columns(breakdown_rows(served), "lrrl");
  return text + network_summary(served.total.diagnosis);
}

}  // namespace lockstep::cli
