#include "analysis/profiles/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "common/text.hpp"
#include "platforms/kernel_time.hpp"
#include "workloads/formats/profiler/replayable.hpp"

namespace lockstep::analysis {

namespace {

/// Only the proportions of its three kinds of kernel.
StepParts kernels_of(const Step& step, const Scenario& scenario) {
  const platforms::Tuning tuning = tuning_for(scenario.software, scenario.cluster.gpu);
  std::map<int, double> ranks_of_program;
  std::ranges::for_each(step.trace->program_of_rank, [&](int program) { ++ranks_of_program[program]; });
  StepParts parts;
  for (const auto& program : ranks_of_program) {
    std::map<const Kernel*, double> times_issued;
    for_each_issued(*step.trace, program.first, [&](const workloads::Operation& operation) {
      if (const auto* compute = std::get_if<workloads::Compute>(&operation.action)) {
        ++times_issued[&compute->kernel];
      }
    });
    for (const auto& [kernel, times] : times_issued) {
      const StepPart part = std::holds_alternative<Matmul>(*kernel)      ? StepPart::Matmuls
                            : std::holds_alternative<Attention>(*kernel) ? StepPart::Attention
                            : std::holds_alternative<Timed>(*kernel)     ? StepPart::Idle
                                                                         : StepPart::OtherKernels;
      parts[part] += platforms::kernel_time(*kernel, scenario.cluster.gpu, tuning) * times * program.second /
                     step.trace->ranks();
    }
  }
  return parts;
}

/// A rank that waits for a peer sits in an NCCL kernel, which a profile counts as communication.
StepParts parts_of_step(const Step& step, StepParts kernels) {
  using enum workloads::Purpose;
  const sim::Breakdown& breakdown = step.breakdown;
  const Seconds own_work = breakdown[Compute] + breakdown[Recompute] + breakdown[Optimizer];
  kernels[StepPart::Idle] = std::min(own_work, kernels[StepPart::Idle] + breakdown.wait_for_host);
  kernels.set_compute(own_work - kernels[StepPart::Idle]);
  kernels[StepPart::ExposedCommunication] = std::max(Seconds{}, step.time - own_work);
  return kernels;
}

}  // namespace

StepPart ProfileComparison::largest_difference() const {
  std::vector<double> differences;
  std::ranges::transform(measured.times, simulated.times, std::back_inserter(differences),
                         [](Seconds a, Seconds b) { return std::abs((a - b).value); });
  return static_cast<StepPart>(std::ranges::max_element(differences) - differences.begin());
}

ProfileComparison compare(const workloads::profiler::Profile& profile, const ProfileSummary& summary,
                          const Scenario& scenario, const sim::ReplayOptions& options) {
  ProfileComparison comparison{.measured = summary.mean_step(), .is_replay = !scenario.training};
  const int steps = summary.ranks.front().steps;
  if (scenario.training) {
    Scenario one_step = scenario;
    one_step.training->tokens.reset();
    const RunResult result = run(one_step, options);
    comparison.simulated = parts_of_step(*result.step, kernels_of(*result.step, scenario));
    comparison.warnings = result.warnings;
    if (steps == 0) {
      comparison.warnings.emplace_back(
          "the profile marks no step, so all of it is taken to be one; call profiler.step() in the loop");
    }
    if (!could_be(scenario.cluster.gpu, summary.gpu)) {
      comparison.warnings.push_back(fmt::format("the profile is of {}, but the scenario's cluster.gpu is {}",
                                                quote(summary.gpu), quote(*scenario.cluster.gpu.name)));
    }
    if (scenario.cluster.gpus != profile.world_size) {
      comparison.warnings.push_back(fmt::format("the profile is of {} ranks, but the scenario has {} GPUs",
                                                with_commas(profile.world_size),
                                                with_commas(scenario.cluster.gpus)));
    }
    return comparison;
  }
  const auto [trace, measured, warnings] = replayable(profile);
  const RunResult result = run(scenario, trace, options);
  // Kernels and the host's pauses keep their times, so the replay can differ only in its waits for
  // collectives.
  comparison.simulated = comparison.measured;
  Seconds difference = (result.step->time - measured) / std::max(1, steps);
  for (const StepPart part : {StepPart::ExposedCommunication, StepPart::Idle}) {
    const Seconds taken = std::max(difference, Seconds{} - comparison.simulated[part]);
    comparison.simulated[part] += taken;
    difference = difference - taken;
  }
  comparison.warnings = warnings;
  comparison.warnings.insert(comparison.warnings.end(), result.warnings.begin(), result.warnings.end());
  return comparison;
}

Json to_json(const ProfileComparison& comparison) {
  const auto with_parts = [](const StepParts& parts) {
    Json json = {{"step_s", parts.total().value}};
    for (size_t part = 0; part < parts.times.size(); ++part) {
      json[fmt::format("{}_s", names(StepPart{})[part])] = parts.times[part].value;
    }
    return json;
  };
  const Seconds measured = comparison.measured.total();
  return {{"simulates", comparison.is_replay ? "profile" : "scenario"},
          {"measured", with_parts(comparison.measured)},
          {"simulated", with_parts(comparison.simulated)},
          {"error", measured.value > 0 ? comparison.simulated.total() / measured - 1 : 0},
          {"largest_difference", name_of(comparison.largest_difference())}};
}

}  // namespace lockstep::analysis
