#include "analysis/whole_run/whole_run.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/scenario/price.hpp"
#include "analysis/scenario/scenario.hpp"
#include "analysis/step/step.hpp"
#include "analysis/whole_run/hazards.hpp"
#include "common/text.hpp"
#include "sim/whole_run/cadence.hpp"

namespace lockstep::analysis {
namespace {

constexpr double joules_per_mwh = 3.6e9;

Seconds choose_interval(const sim::RunSpec& spec, const Scenario& scenario, Seconds step_time) {
  const Seconds* given = scenario.checkpoint ? std::get_if<Seconds>(&scenario.checkpoint->interval) : nullptr;
  return given != nullptr ? *given : sim::best_interval(spec, step_time, scenario.seed);
}

void describe_saving(WholeRun& run, const sim::RunSpec& spec) {
  CheckpointCosts& checkpoint = run.checkpoint;
  const sim::Cadence cadence(spec.saving);
  checkpoint.saving = spec.saving;
  checkpoint.backlog = cadence.backlog();
  if (checkpoint.saving.fast) {
    checkpoint.saving.fast->interval = cadence.slot();
  }
  if (const std::optional<Seconds> mtbf = sim::store_mtbf(spec)) {
    checkpoint.young_interval = sim::young_interval(spec.saving.cost, *mtbf);
    checkpoint.daly_interval = sim::daly_interval(spec.saving.cost, *mtbf);
  }
}

void warn_of_saving(const CheckpointCosts& checkpoint, Seconds step_time, Warnings& warnings) {
  const sim::Saving& saving = checkpoint.saving;
  if (checkpoint.backlog > saving.interval * 1e-9) {
    warnings.push_back(fmt::format(
        "a save takes {} to become durable, which is longer than checkpoint.interval, {}. No save is "
        "skipped: training stalls for {} before each, until the one before it has drained",
        pretty(saving.write), pretty(saving.interval), pretty(checkpoint.backlog)));
  }
  if (const Seconds shortest = saving.fast ? saving.fast->interval : saving.interval; shortest < step_time) {
    warnings.push_back(
        fmt::format("checkpoints are {} apart, which is less than a step of {}. They are simulated as asked, "
                    "but a real job can save only between steps",
                    pretty(shortest), pretty(step_time)));
  }
}

/// GPUs draw their rated power while they compute, and idle otherwise, as the spares always do.
void add_bills(WholeRun& run, const platforms::Cluster& cluster) {
  const sim::Tally& mean = run.trials.mean;
  const Seconds paid = mean.wall() * (cluster.gpus + run.spare_gpus);
  const Seconds busy = mean.busy * cluster.gpus;
  run.gpu_hours = paid / hour;
  if (const std::optional<double> price = price_per_gpu_hour(cluster)) {
    run.cost_usd = run.gpu_hours * *price;
  }
  const double joules = busy.value * metered_watts(cluster.facility, cluster.gpu.power_watts) +
                        (paid - busy).value * metered_watts(cluster.facility, cluster.gpu.idle_power_watts);
  run.energy_mwh = joules / joules_per_mwh;
}

}  // namespace

WholeRun simulate_whole_run(const Scenario& scenario, const Step& step, const sim::ReplayOptions& options,
                            Warnings& warnings) {
  const workloads::Training& training = *scenario.training;
  WholeRun run;
  run.steps = std::ceil(*training.tokens / training.tokens_per_step());
  run.tokens = run.steps * training.tokens_per_step();
  run.ideal = step.time * run.steps;
  run.deadline = scenario.deadline;

  sim::ReplayOptions quiet = options;
  quiet.progress = nullptr;
  run.checkpoint = checkpoint_costs(scenario, step.time, quiet, warnings);

  sim::RunSpec spec;
  spec.work = run.ideal;
  spec.sizes.gpus_per_unit = scenario.cluster.gpus;
  spec.sizes.gpus_per_node = *scenario.cluster.gpus_per_node;
  if (scenario.failures) {
    add_failures(spec, scenario, step.time, quiet, warnings);
  }
  spec.saving.interval = spec.work;
  if (run.checkpoint.mode) {
    spec.saving = run.checkpoint.saving;
    spec.saving.interval = choose_interval(spec, scenario, step.time);
    describe_saving(run, spec);
    warn_of_saving(run.checkpoint, step.time, warnings);
  }

  run.trials = sim::run_trials(spec, scenario.seed, scenario.trials, options.progress);
  if (const auto ran = std::ssize(run.trials.lengths); ran < scenario.trials) {
    warnings.push_back(fmt::format(
        "each trial is interrupted about {} times, so only {} of the {} trials were run",
        abbreviated(run.trials.mean.interruptions() + run.trials.mean.planned_stops), ran, scenario.trials));
  }
  if (const double rate = spec.failures_per_second(); rate > 0) {
    run.mtbf = Seconds{1 / rate};
    run.goodput_by_interval = sim::goodput_by_interval(spec, scenario.seed);
  }
  for (const sim::Hazard& hazard : spec.hazards) {
    run.causes.push_back(hazard.name);
  }
  run.spare_gpus = static_cast<double>(spec.spares.value_or(0)) * spec.sizes.gpus_per_node;
  add_bills(run, scenario.cluster);
  return run;
}

}  // namespace lockstep::analysis
