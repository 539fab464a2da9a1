// A served load as JSON, as a table of requests, and as a timeline.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/load/load_result.hpp"
#include "analysis/scenario/price.hpp"
#include "analysis/step/timeline.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

Json to_json(const Durations& times) {
  return {{"mean", times.mean().value},
          {"p50", times.percentile(50).value},
          {"p90", times.percentile(90).value},
          {"p99", times.percentile(99).value}};
}

Json to_json(const PoolResult& pool) {
  return {{"replicas", pool.replicas},
          {"busy", pool.busy},
          {"sequences_per_pass", pool.sequences},
          {"tokens_per_pass", pool.tokens},
          {"cache",
           {{"tokens", pool.cache_tokens},
            {"mean_use", pool.mean_cache_use},
            {"peak_use", pool.peak_cache_use}}}};
}

/// The two axes of the usual plot of a server.
void add_speeds(Json& json, double output_tokens_per_s, Seconds time_per_token, int gpus) {
  json["output_tokens_per_s"] = output_tokens_per_s;
  json["output_tokens_per_s_per_gpu"] = output_tokens_per_s / gpus;
  if (time_per_token > Seconds{}) {
    json["tokens_per_s_per_user"] = 1 / time_per_token.value;
  }
}

Json targets_json(const LoadResult& result, const Scenario& scenario) {
  const platforms::Cluster& cluster = scenario.cluster;
  const workloads::LatencyTargets& targets = *scenario.inference->targets;
  const RateTrial highest = result.sizing->highest.value_or(RateTrial{});
  Json json = {{"met", result.meets_targets},
               {"max_requests_per_s", highest.requests_per_s},
               {"max_output_tokens_per_s", highest.output_tokens_per_s}};
  if (const auto price = price_per_million(cluster, highest.output_tokens_per_s);
      price && result.sizing->highest) {
    json["cost_per_million_tokens_usd"] = *price;
  }
  for (const auto& [field, target] :
       {std::pair("ttft_s", targets.ttft), std::pair("time_per_token_s", targets.time_per_token)}) {
    if (target) {
      json[field] = target->value;
    }
  }
  for (const RateTrial& trial : result.sizing->trials) {
    Json& point = json["trials"].emplace_back(Json{{"requests_per_s", trial.requests_per_s},
                                                   {"ttft_s", trial.ttft.value},
                                                   {"time_per_token_s", trial.time_per_token.value},
                                                   {"settled", trial.state == RateTrial::State::Settled},
                                                   {"met", trial.meets_targets}});
    add_speeds(point, trial.output_tokens_per_s, trial.mean_time_per_token, cluster.gpus);
  }
  return json;
}

Json slice_of(const sim::PassRecord& pass) {
  std::int64_t prompt_tokens = 0;
  std::int64_t decodes = 0;
  for (const workloads::Cohort& cohort : pass.shape) {
    (cohort.decodes() ? decodes : prompt_tokens) += cohort.sequences * cohort.queries;
  }
  const char* name = pass.shape.empty()   ? "experts for other replicas"
                     : prompt_tokens == 0 ? "decode"
                     : decodes == 0       ? "prefill"
                                          : "prefill and decode";
  // Whole microseconds, so that neighbours touch and never overlap.
  const std::int64_t start = std::llround(pass.start / microsecond);
  return {{"ph", "X"},
          {"pid", pass.replica},
          {"tid", pass.stage},
          {"name", name},
          {"ts", start},
          {"dur", std::llround(pass.end / microsecond) - start},
          {"args", {{"prompt tokens", prompt_tokens}, {"decoding sequences", decodes}}}};
}

}  // namespace

Json to_json(const LoadResult& result, const Scenario& scenario) {
  const LoadFigures& figures = result.figures;
  Json json = {{"requests", result.stream.requests.size()}, {"input_tokens", figures.input_tokens},
               {"output_tokens", figures.output_tokens},    {"duration_s", result.service.duration.value},
               {"overloaded", result.is_overloaded()},      {"requests_per_s", figures.requests_per_s}};
  if (const std::optional<RateTrial>& trial = result.sustained) {
    json["offered_requests_per_s"] = trial->requests_per_s;
    json["sustained"] = {{"requests_per_s", trial->answered_per_s},
                         {"ttft_s", trial->ttft.value},
                         {"time_per_token_s", trial->time_per_token.value}};
  }
  add_speeds(json, figures.output_tokens_per_s, figures.time_per_token.mean(), scenario.cluster.gpus);
  json["ttft_s"] = to_json(figures.ttft);
  json["time_per_token_s"] = to_json(figures.time_per_token);
  json["latency_s"] = to_json(figures.latency);
  json["queueing_s"] = to_json(figures.queueing);
  json["preemptions"] = std::llround(figures.preemptions);
  json["prefix_hit_rate"] = figures.prefix_hit_rate;
  if (result.usd_per_million_output_tokens) {
    json["cost_per_million_tokens_usd"] = *result.usd_per_million_output_tokens;
  }
  json["offloaded_bytes"] = result.offloaded.value;
  json.update(to_json(result.decode));
  if (result.prefill) {
    json["prefill"] = to_json(*result.prefill);
    json["cache_transfer_s"] = to_json(figures.cache_transfer);
  }
  json["scheduler"] = {{"max_batch_tokens", result.rules.max_batch_tokens},
                       {"max_sequences", result.rules.max_sequences},
                       {"prefix_cache", result.rules.prefix_cache},
                       {"chunked_prefill", result.rules.chunked_prefill},
                       {"policy", name_of(result.rules.policy)}};
  if (result.sizing) {
    json["targets"] = targets_json(result, scenario);
  }
  return json;
}

std::string requests_csv(const LoadResult& result) {
  std::string text =
      csv_line({"time_s", "input_tokens", "output_tokens", "replica", "cached_tokens", "preemptions",
                "queueing_s", "cache_transfer_s", "ttft_s", "time_per_token_s", "latency_s"});
  for (size_t index = 0; index < result.stream.requests.size(); ++index) {
    const workloads::SentRequest& request = result.stream.requests[index];
    const sim::RequestRecord& record = result.service.requests[index];
    const Seconds decoding = record.finished - record.first_token;
    text += fmt::format(
        "{:.6f},{},{},{},{},{},{:.6f},{:.6f},{:.6f},{},{:.6f}\n", record.sent.value, request.input_tokens,
        request.output_tokens, record.replica, record.cached_tokens, record.preemptions, record.queued.value,
        record.transfer.value, (record.first_token - record.sent).value,
        request.output_tokens > 1 ? fmt::format("{:.6f}", decoding.value / (request.output_tokens - 1)) : "",
        (record.finished - record.sent).value);
  }
  return text;
}

std::string passes_timeline(const LoadResult& result) {
  std::vector<std::string> events;
  const auto add = [&](const Json& event) { events.push_back(event.dump()); };
  const auto add_name = [&](const char* of, const sim::PassRecord& pass, const std::string& name) {
    add({{"ph", "M"}, {"pid", pass.replica}, {"tid", pass.stage}, {"name", of}, {"args", {{"name", name}}}});
  };
  std::map<std::pair<int, std::string>, std::int64_t> counters;
  const auto count = [&](const sim::PassRecord& pass, const char* name, std::int64_t value) {
    if (std::exchange(counters.try_emplace({pass.replica, name}, -1).first->second, value) != value) {
      add({{"ph", "C"},
           {"pid", pass.replica},
           {"name", name},
           {"ts", std::llround(pass.start / microsecond)},
           {"args", {{"value", value}}}});
    }
  };
  std::set<std::pair<int, int>> named;
  for (const sim::PassRecord& pass : result.service.passes) {
    if (named.emplace(pass.replica, pass.stage).second) {
      const bool prefills = pass.replica >= result.decode.replicas;
      add_name("process_name", pass, fmt::format("replica {}{}", pass.replica, prefills ? ": prefill" : ""));
      add_name("thread_name", pass, fmt::format("stage {}", pass.stage));
    }
    add(slice_of(pass));
    if (pass.stage == 0) {
      count(pass, "waiting requests", pass.waiting);
      count(pass, "cache use (%)", std::llround(100 * pass.cache_use));
    }
  }
  return timeline_document(events);
}

}  // namespace lockstep::analysis
