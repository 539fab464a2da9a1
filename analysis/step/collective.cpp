#include "analysis/step/collective.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "common/names.hpp"

namespace lockstep::analysis {

namespace {

using workloads::CollectiveKind;

workloads::Trace trace_of(CollectiveKind kind, Bytes bytes, int ranks) {
  std::vector<int> everyone(ranks);
  std::iota(everyone.begin(), everyone.end(), 0);
  const workloads::Operation operation = {name_of(kind), workloads::Collective{kind, 0, bytes},
                                          workloads::Purpose::OtherComm};
  return {.program_of_rank = std::vector<int>(ranks, 0),
          .blocks = {{"collective", {operation}}},
          .communicators = {{.name = "all", .groups = {everyone}}}};
}

double bus_factor(CollectiveKind kind, int ranks) {
  if (kind == CollectiveKind::Broadcast) {
    return 1;
  }
  return (kind == CollectiveKind::AllReduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

}  // namespace

CollectiveResult simulate_collective(const Scenario& scenario, CollectiveKind kind, Bytes bytes,
                                     sim::ReplayOptions options) {
  const int ranks = scenario.cluster.gpus;
  options.in_job = false;
  if (kind == CollectiveKind::AllToAll && options.algorithm != sim::Algorithm::Auto &&
      options.algorithm != sim::Algorithm::Direct) {
    throw InputError("the algorithm " + name_of(options.algorithm) +
                     " cannot run all_to_all; choose from auto, direct");
  }
  const Step step = simulate_step(trace_of(kind, bytes, ranks), machine_of(scenario), options);
  const ByteRate rate = step.time.value > 0 ? bytes / step.time : ByteRate{};
  return {kind,
          bytes,
          ranks,
          step.algorithms.front(),
          step.time,
          rate,
          rate * bus_factor(kind, ranks),
          step.diagnosis,
          step.machine->warnings};
}

Json to_json(const CollectiveResult& result) {
  Json json = {{"format_version", format_version},
               {"op", name_of(result.kind)},
               {"bytes", result.bytes.value},
               {"gpus", result.ranks},
               {"algorithm", name_of(result.algorithm)},
               {"time_s", result.time.value},
               {"algbw_bytes_per_s", result.algorithm_bandwidth.value},
               {"busbw_bytes_per_s", result.bus_bandwidth.value}};
  add_to_result(result.diagnosis, json);
  json["warnings"] = result.warnings;
  return json;
}

}  // namespace lockstep::analysis
