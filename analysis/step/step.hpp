// One simulated step, with what is needed to look into it afterwards.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "analysis/scenario/scenario.hpp"
#include "analysis/step/diagnosis.hpp"
#include "analysis/step/memory_fit.hpp"
#include "sim/replay/replay.hpp"

namespace lockstep::analysis {

/// A replay, with the trace that its spans point into and the machine that names its links.
struct Step : sim::Replay {
  std::shared_ptr<const workloads::Trace> trace;
  std::shared_ptr<sim::Machine> machine;
  Diagnosis diagnosis;
};

struct Throughput {
  double tokens_per_s = 0;
  double tflops_per_gpu = 0;
  double mfu = 0;
  /// Without the scores that the causal mask hides.
  double causal_tflops_per_gpu = 0;
};

sim::Machine machine_of(const Scenario& scenario);

Step simulate_step(workloads::Trace trace, sim::Machine machine, const sim::ReplayOptions& options = {});

// These need a scenario with training.
workloads::Trace training_trace(const Scenario& scenario);
Seconds training_step_time(const Scenario& scenario, const sim::ReplayOptions& options = {});
Throughput throughput(const Scenario& scenario, Seconds step_time);

/// The parts of a breakdown under their names in a result.
std::vector<std::pair<std::string, Seconds>> parts_of(const sim::Breakdown& breakdown);

/// The `step` object of a result.
Json to_json(const Step& step, const std::optional<Throughput>& throughput);

/// The recorded ranks' calls, such as each micro-batch's forward pass, as CSV. Stages are numbered in the
/// order in which their ranks were recorded.
std::string pipeline_csv(const Step& step);

/// When each rank ended, and where it ran.
std::string ranks_csv(const Step& step);

/// When each recorded transfer started and ended.
std::string transfers_csv(const Step& step);

}  // namespace lockstep::analysis
