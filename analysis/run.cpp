#include "analysis/run.hpp"

#include <nlohmann/json.hpp>

#include "analysis/step/step_warnings.hpp"

namespace lockstep::analysis {

namespace {

RunResult with_step(const Scenario& scenario, workloads::Trace trace, const sim::ReplayOptions& options) {
  RunResult result{.scenario = scenario, .warnings = scenario.warnings};
  result.step = simulate_step(std::move(trace), machine_of(scenario), options);
  const Warnings noticed = step_warnings(scenario, *result.step);
  result.warnings.insert(result.warnings.end(), noticed.begin(), noticed.end());
  return result;
}

RunResult run_training(const Scenario& scenario, const sim::ReplayOptions& options) {
  RunResult result = with_step(scenario, training_trace(scenario), options);
  result.throughput = throughput(scenario, result.step->time);
  result.memory = training_memory_fit(scenario);
  warn_of_shortage(*result.memory, result.warnings);
  if (scenario.training->tokens) {
    result.whole_run = simulate_whole_run(scenario, *result.step, options, result.warnings);
  }
  return result;
}

RunResult run_inference(const Scenario& scenario, const sim::ReplayOptions& options) {
  RunResult result{.scenario = scenario, .warnings = scenario.warnings};
  if (scenario.inference->load) {
    result.serving = simulate_load(scenario, options, result.warnings);
    result.memory = result.serving->memory;
  } else {
    result.inference = simulate_inference(scenario, options, result.warnings);
    result.memory = result.inference->memory;
  }
  return result;
}

RunResult run_collective(const Scenario& scenario, const sim::ReplayOptions& options) {
  RunResult result{.scenario = scenario, .warnings = scenario.warnings};
  result.step = collective_step(scenario, *scenario.collective, options);
  result.collective = collective_result(scenario, *scenario.collective, *result.step);
  result.warnings.insert(result.warnings.end(), result.collective->warnings.begin(),
                         result.collective->warnings.end());
  return result;
}

sim::ReplayOptions as_asked(const Scenario& scenario, sim::ReplayOptions options) {
  options.approximate = scenario.exact == true ? false : options.approximate;
  return options;
}

}  // namespace

RunResult run(const Scenario& scenario, const sim::ReplayOptions& given) {
  const sim::ReplayOptions options = as_asked(scenario, given);
  if (scenario.collective) {
    return run_collective(scenario, options);
  }
  if (scenario.jobs) {
    RunResult result{.scenario = scenario, .warnings = scenario.warnings};
    result.jobs = simulate_jobs(scenario, options, result.warnings);
    return result;
  }
  require_workload(scenario);
  return scenario.inference ? run_inference(scenario, options) : run_training(scenario, options);
}

RunResult run(const Scenario& scenario, const workloads::Trace& trace, const sim::ReplayOptions& options) {
  return with_step(scenario, trace, as_asked(scenario, options));
}

const char* approximation_name(bool approximate) {
  return approximate ? "sparse-contention" : "none";
}

bool names_an_approximation(const Json& figures) {
  return figures.value("approximation", approximation_name(false)) != approximation_name(false);
}

Json to_json(const RunResult& result) {
  Json json = {{"format_version", format_version}, {"scenario", to_json(result.scenario)}};
  if (result.collective) {
    json["collective"] = figures_of(*result.collective);
  } else if (result.step) {
    json["step"] = to_json(*result.step, result.throughput);
  }
  if (result.jobs) {
    add_to_result(*result.jobs, json);
  }
  if (result.measured && result.measured->value > 0) {
    json["measured"] = {{"span_s", result.measured->value},
                        {"error", result.step->time / *result.measured - 1}};
  }
  if (result.whole_run) {
    json["run"] = to_json(*result.whole_run);
  }
  if (result.inference) {
    json["inference"] = to_json(*result.inference);
  }
  if (result.serving) {
    json["serving"] = to_json(*result.serving, result.scenario);
  }
  if (result.memory) {
    json["memory"] = to_json(*result.memory);
  }
  const Step& replayed = result.replayed();
  add_to_result(replayed.diagnosis, json);
  json["capital"] = to_json(replayed.machine->capital);
  json["simulation"] = {{"classes", replayed.classes},
                        {"approximation", approximation_name(replayed.approximate)}};
  json["warnings"] = result.warnings;
  return json;
}

}  // namespace lockstep::analysis
