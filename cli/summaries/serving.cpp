#include "cli/summaries/serving.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "analysis/scenario/price.hpp"
#include "analysis/sweep/axis.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using analysis::LoadResult;

std::string load_text(const LoadResult& result) {
  const analysis::LoadFigures& figures = result.figures;
  const std::string pace = result.stream.concurrency
                               ? "from " + counted(*result.stream.concurrency, "client", "clients")
                           : figures.offered_requests_per_s
                               ? fmt::format("at {} a second", three_figures(*figures.offered_requests_per_s))
                               : "at once";
  return fmt::format("{} {}, with {} tokens in and {} out on average",
                     counted(result.stream.requests.size(), "request", "requests"), pace,
                     with_commas(figures.input_tokens), with_commas(figures.output_tokens));
}

Rows throughput_rows(const LoadResult& result, int gpus) {
  const analysis::LoadFigures& figures = result.figures;
  const auto& price = result.usd_per_million_output_tokens;
  return {
      {"Throughput", fmt::format("{} output tokens/s, {} a GPU", three_figures(figures.output_tokens_per_s),
                                 three_figures(figures.output_tokens_per_s / gpus))},
      {"Requests",
       fmt::format("{} answered a second, over {}{}", three_figures(figures.requests_per_s),
                   pretty(result.service.duration), result.is_overloaded() ? "; OVERLOADED" : "")},
      {"Cost",
       price ? dollars(*price) + " a million output tokens" : "unknown; set cluster.price_per_gpu_hour"}};
}

Rows latency_rows(const LoadResult& result) {
  Rows rows = {{"", "mean", "p50", "p90", "p99"}};
  const auto add = [&](const char* label, const analysis::Durations& times) {
    rows.push_back({label, pretty(times.mean()), pretty(times.percentile(50)), pretty(times.percentile(90)),
                    pretty(times.percentile(99))});
  };
  add("First token", result.figures.ttft);
  if (result.figures.output_tokens > 1) {
    add("Each later token", result.figures.time_per_token);
  }
  add("Whole request", result.figures.latency);
  add("Waiting in a queue", result.figures.queueing);
  if (result.prefill) {
    add("Waiting for its cache", result.figures.cache_transfer);
  }
  return rows;
}

std::string replicas_text(const LoadResult& result, const analysis::Scenario& scenario) {
  Rows rows = {{"", "replicas", "busy", "sequences a pass", "cache", "mean use", "peak use"}};
  const auto add = [&](const char* label, const analysis::PoolResult& pool) {
    rows.push_back({label, with_commas(pool.replicas), percent(pool.busy), three_figures(pool.sequences),
                    abbreviated(pool.cache_tokens) + " tokens", percent(pool.mean_cache_use),
                    percent(pool.peak_cache_use)});
  };
  if (result.prefill) {
    add("Prefill", *result.prefill);
  }
  add(result.prefill ? "Decode" : "Prefill and decode", result.decode);
  return fmt::format(
      "\nReplicas, under {}'s scheduler: up to {} tokens and {} sequences a pass\n{}  {}, and {} of the "
      "prompts' tokens from the prefix cache.\n",
      name_of(scenario.software.engine), with_commas(result.rules.max_batch_tokens),
      with_commas(result.rules.max_sequences), columns(rows, "lrrrrrr"),
      counted(static_cast<size_t>(result.figures.preemptions), "preemption", "preemptions"),
      percent(result.figures.prefix_hit_rate));
}

std::string targets_text(const LoadResult& result, const analysis::Scenario& scenario) {
  const workloads::LatencyTargets& targets = *scenario.inference->targets;
  std::vector<std::string> limits;
  if (targets.ttft) {
    limits.push_back("the first token within " + pretty(*targets.ttft));
  }
  if (targets.time_per_token) {
    limits.push_back("each later token within " + pretty(*targets.time_per_token));
  }
  Rows rows = {{"This load", result.meets_targets ? "meets them" : "MISSES them"}, {"Highest rate", "none"}};
  if (result.sustained && !result.is_overloaded()) {
    rows.front().back() += fmt::format(", with {} and {} when it is kept up", pretty(result.sustained->ttft),
                                       pretty(result.sustained->time_per_token));
  }
  if (const auto& highest = result.sizing->highest) {
    const std::optional<double> price =
        analysis::price_per_million(scenario.cluster, highest->output_tokens_per_s);
    rows.back().back() = fmt::format(
        "{} requests/s, {} output tokens/s{}", three_figures(highest->requests_per_s),
        three_figures(highest->output_tokens_per_s), price ? ", " + dollars(*price) + " a million" : "");
  }
  return fmt::format("\nTargets for {:g}% of the requests: {}\n{}", targets.percentile,
                     join(limits, ", and "), columns(rows, "ll"));
}

}  // namespace

std::string serving_summary(const analysis::RunResult& result) {
  const LoadResult& served = *result.serving;
  const analysis::Scenario& scenario = result.scenario;
  return fmt::format("{} weights; {}\n\n", name_of(scenario.inference->precision), load_text(served)) +
         columns(throughput_rows(served, scenario.cluster.gpus), "ll") + "\n" +
         columns(latency_rows(served), "lrrrr") + replicas_text(served, scenario) +
         (served.sizing ? targets_text(served, scenario) : "") +
         "\nMemory of the fullest GPU: " + analysis::split_text(served.memory) + "\n" +
         (served.offloaded > Bytes{}
              ? "Each pass fetches " + pretty(served.offloaded) + " of weights from host memory.\n"
              : "");
}

std::string layouts_summary(const Json& summary) {
  Rows rows;
  for (const Json& leader : summary["leaders"]) {
    std::vector<std::string> headings;
    std::vector<std::string> row;
    for (const auto& [key, value] : leader["values"].items()) {
      headings.push_back(analysis::heading_of(key));
      row.push_back(analysis::label_of(value));
    }
    headings.insert(headings.end(), {"an hour", "first token", "per token", "highest rate"});
    row.insert(row.end(),
               {leader["score"].contains("usd_per_hour") ? dollars(leader["score"]["usd_per_hour"]) : "-",
                pretty(Seconds{leader["ttft_s"]}), pretty(Seconds{leader["time_per_token_s"]}),
                three_figures(leader["max_requests_per_s"]) + "/s"});
    if (rows.empty()) {
      rows.push_back(headings);
    }
    rows.push_back(row);
  }
  const char* title = "The cheapest layouts that meet the targets, with times at the targets' percentile\n";
  std::string text = rows.empty() ? ""
                                  : title + columns(rows, std::string(rows.front().size(), 'r')) +
                                        note_if_approximated(summary["leaders"]) + "\n";
  Rows failures;
  for (const Json& layout : summary["rejected"]) {
    std::vector<std::string> keys;
    for (const auto& [key, value] : layout["values"].items()) {
      if (!value.is_null() && key != "plan.split_experts" && key != "plan.expert_dispatch") {
        keys.push_back(analysis::heading_of(key) + " " + analysis::label_of(value));
      }
    }
    const auto status = layout["status"].get<std::string>();
    failures.push_back({join(keys), status.substr(0, status.find(';'))});
  }
  return failures.empty() ? text : text + "Those that do not work\n" + columns(failures, "ll") + "\n";
}

}  // namespace lockstep::cli
