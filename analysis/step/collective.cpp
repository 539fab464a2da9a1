#include "analysis/step/collective.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/step/step_warnings.hpp"
#include "common/names.hpp"

namespace lockstep::analysis {

namespace {

using workloads::CollectiveKind;

double bus_factor(CollectiveKind kind, int ranks) {
  if (kind == CollectiveKind::Broadcast) {
    return 1;
  }
  return (kind == CollectiveKind::AllReduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

}  // namespace

workloads::Trace trace_of(const CollectiveRun& collective, int ranks) {
  std::vector<int> everyone(ranks);
  std::iota(everyone.begin(), everyone.end(), 0);
  const workloads::Operation operation = {name_of(collective.kind),
                                          workloads::Collective{collective.kind, 0, collective.bytes},
                                          workloads::Purpose::OtherComm};
  return {.program_of_rank = std::vector<int>(ranks, 0),
          .blocks = {{"collective", {operation}}},
          .communicators = {{.name = "all",
                             .groups = collective.groups.empty() ? std::vector<std::vector<int>>{everyone}
                                                                 : collective.groups}}};
}

Step collective_step(const Scenario& scenario, const CollectiveRun& collective, sim::ReplayOptions options) {
  options.in_job = false;
  options.algorithm = collective.algorithm;
  if (collective.kind == CollectiveKind::AllToAll && options.algorithm != sim::Algorithm::Auto &&
      options.algorithm != sim::Algorithm::Direct) {
    throw InputError("the algorithm " + name_of(options.algorithm) +
                     " cannot run all_to_all; choose from auto, direct");
  }
  sim::Machine machine = machine_of(scenario);
  if (collective.algorithm != sim::Algorithm::Auto) {
    machine.algorithms = {};
  }
  return simulate_step(trace_of(collective, scenario.cluster.gpus), std::move(machine), options);
}

CollectiveResult collective_result(const Scenario& scenario, const CollectiveRun& collective,
                                   const Step& step) {
  const int ranks =
      collective.groups.empty() ? scenario.cluster.gpus : static_cast<int>(collective.groups.front().size());
  const ByteRate rate = step.time.value > 0 ? collective.bytes / step.time : ByteRate{};
  return {collective.kind,
          collective.bytes,
          ranks,
          step.algorithms.front(),
          step.time,
          rate,
          rate * bus_factor(collective.kind, ranks),
          step.diagnosis,
          step_warnings(scenario, step)};
}

CollectiveResult simulate_collective(const Scenario& scenario, CollectiveKind kind, Bytes bytes,
                                     sim::ReplayOptions options) {
  const CollectiveRun collective{kind, bytes, options.algorithm};
  return collective_result(scenario, collective, collective_step(scenario, collective, std::move(options)));
}

Json figures_of(const CollectiveResult& result) {
  return {{"op", name_of(result.kind)},
          {"bytes", result.bytes.value},
          {"gpus", result.ranks},
          {"algorithm", name_of(result.algorithm)},
          {"time_s", result.time.value},
          {"algbw_bytes_per_s", result.algorithm_bandwidth.value},
          {"busbw_bytes_per_s", result.bus_bandwidth.value}};
}

Json to_json(const CollectiveResult& result) {
  Json json = {{"format_version", format_version}};
  json.update(figures_of(result));
  add_to_result(result.diagnosis, json);
  json["warnings"] = result.warnings;
  return json;
}

}  // namespace lockstep::analysis
