#include "analysis/step/step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/input/table.hpp"
#include "common/names.hpp"
#include "sim/replay/exchanges.hpp"
#include "workloads/layers/model_counts.hpp"

namespace lockstep::analysis {

sim::Machine machine_of(const Scenario& scenario) {
  sim::Machine machine =
      sim::build_machine(scenario.cluster, scenario.software, scenario.degraded, scenario.seed);
  machine.algorithms = scenario.algorithms;
  return machine;
}

Step simulate_step(workloads::Trace trace, sim::Machine machine, const sim::ReplayOptions& options) {
  Step step;
  step.trace = std::make_shared<const workloads::Trace>(std::move(trace));
  step.machine = std::make_shared<sim::Machine>(std::move(machine));
  static_cast<sim::Replay&>(step) = sim::replay(*step.trace, *step.machine, options);
  step.diagnosis = diagnose(step, *step.trace, *step.machine);
  return step;
}

workloads::Trace training_trace(const Scenario& scenario) {
  return workloads::training_trace(*scenario.model, scenario.plan, *scenario.training, scenario.seed);
}

Seconds training_step_time(const Scenario& scenario, const sim::ReplayOptions& options) {
  sim::Machine machine = machine_of(scenario);
  sim::ReplayOptions unrecorded = options;
  unrecorded.recorded_ranks.clear();
  return sim::replay(training_trace(scenario), machine, unrecorded).time;
}

Throughput throughput(const Scenario& scenario, Seconds step_time) {
  const double tokens_per_s = scenario.training->tokens_per_step() / step_time.value;
  const workloads::Training& training = *scenario.training;
  const auto flops_per_gpu = [&](bool causal) {
    const workloads::FlopCount count = {training.seq_len, training.document_length.value_or(0),
                                        std::min(1.0, training.capacity_factor.value_or(1)), causal};
    return tokens_per_s * training_flops_per_token(*scenario.model, count) / scenario.cluster.gpus;
  };
  const double flops = flops_per_gpu(false);
  return {tokens_per_s, flops / 1e12, flops / platforms::dense_peak_flops(scenario.cluster.gpu),
          flops_per_gpu(true) / 1e12};
}

std::vector<std::pair<std::string, Seconds>> parts_of(const sim::Breakdown& breakdown) {
  std::vector<std::pair<std::string, Seconds>> parts;
  for (const std::string& name : all_names<workloads::Purpose>()) {
    parts.emplace_back(name, breakdown.busy[parts.size()]);
  }
  parts.emplace_back("bubble", breakdown.bubble);
  parts.emplace_back("wait", breakdown.wait);
  return parts;
}

Json to_json(const Step& step, const std::optional<Throughput>& throughput) {
  Json json = {{"time_s", step.time.value}};
  if (throughput) {
    json["tokens_per_s"] = throughput->tokens_per_s;
    json["tflops_per_gpu"] = throughput->tflops_per_gpu;
    json["causal_tflops_per_gpu"] = throughput->causal_tflops_per_gpu;
    json["mfu"] = throughput->mfu;
  }
  json["waiting_for_host_s"] = step.breakdown.wait_for_host.value;
  if (step.machine->cluster.sites) {
    json["between_sites_s"] = step.breakdown.between_sites.value;
  }
  for (const auto& [name, time] : parts_of(step.breakdown)) {
    json["breakdown_s"][name] = time.value;
  }
  return json;
}

std::string pipeline_csv(const Step& step) {
  // A call lasts from its first kernel on the main stream to its last.
  std::vector<sim::Span> calls;
  for (const sim::Span& span : step.spans) {
    if (span.call == nullptr || span.operation->stream != workloads::main_stream ||
        !std::holds_alternative<workloads::Compute>(span.operation->action)) {
      continue;
    }
    if (calls.empty() || calls.back().rank != span.rank || calls.back().call != span.call) {
      calls.push_back(span);
    }
    calls.back().end = span.end;
  }
  std::string text = csv_line({"stage", "rank", "name", "start_s", "end_s"});
  int stage = 0;
  for (size_t index = 0; index < calls.size(); ++index) {
    const sim::Span& call = calls[index];
    stage += index > 0 && calls[index - 1].rank != call.rank ? 1 : 0;
    text += csv_line({std::to_string(stage), std::to_string(call.rank), call.call->name,
                      fmt::format("{:.9f}", call.start.value), fmt::format("{:.9f}", call.end.value)});
  }
  return text;
}

std::string ranks_csv(const Step& step) {
  std::string text = csv_line({"rank", "gpu", "end_s"});
  for (size_t rank = 0; rank < step.end_of_rank.size(); ++rank) {
    text +=
        fmt::format("{},{},{:.9f}\n", rank, step.machine->gpu_of_rank[rank], step.end_of_rank[rank].value);
  }
  return text;
}

std::string transfers_csv(const Step& step) {
  std::string text =
      csv_line({"name", "op", "communicator", "from", "to", "ranks", "bytes", "start_s", "end_s"});
  for (const sim::TransferRecord& record : step.transfers) {
    const sim::Exchange exchange = sim::communication_of(*record.operation)->exchange;
    const workloads::Communicator& communicator = step.trace->communicators[exchange.communicator];
    text += csv_line({record.operation->name, communicator.pairs ? "send" : name_of(exchange.kind),
                      communicator.name, std::to_string(record.ranks.front()),
                      communicator.pairs ? std::to_string(record.ranks.back()) : "",
                      std::to_string(record.ranks.size()), fmt::format("{:.0f}", exchange.bytes.value),
                      fmt::format("{:.9f}", record.start.value), fmt::format("{:.9f}", record.end.value)});
  }
  return text;
}

}  // namespace lockstep::analysis
