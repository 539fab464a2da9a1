#include "analysis/whole_run/whole_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/scenario/price.hpp"
#include "analysis/scenario/scenario.hpp"
#include "analysis/step/step.hpp"
#include "analysis/whole_run/hazards.hpp"
#include "analysis/whole_run/replica_groups.hpp"
#include "analysis/whole_run/slow_faults.hpp"
#include "common/text.hpp"
#include "sim/whole_run/cadence.hpp"
#include "sim/whole_run/cheapest_spares.hpp"

namespace lockstep::analysis {
namespace {

constexpr double joules_per_mwh = 3.6e9;

constexpr double bytes_per_gib = 1 << 30;
constexpr Seconds month = 30 * day;

Seconds longest_unnoticed(const sim::RunSpec& spec) {
  Seconds longest;
  for (const sim::Hazard& hazard : spec.hazards) {
    longest = std::max(longest, hazard.effect == sim::Effect::Corrupt ? hazard.duration : Seconds{});
  }
  return longest;
}

Seconds choose_interval(const sim::RunSpec& spec, const Scenario& scenario, Seconds step_time) {
  const Seconds* given = scenario.checkpoint ? std::get_if<Seconds>(&scenario.checkpoint->interval) : nullptr;
  // The kept checkpoints should reach back past a corruption.
  const Seconds shortest =
      spec.kept_checkpoints > 1 ? longest_unnoticed(spec) / (*spec.kept_checkpoints - 1) : Seconds{};
  return given != nullptr ? *given : sim::best_interval(spec, std::max(step_time, shortest), scenario.seed);
}

/// By default the store holds the last checkpoint, the one being written, and all that may be spoilt.
double kept_checkpoints(const sim::RunSpec& spec, Warnings& warnings) {
  const double spoilt = std::ceil(longest_unnoticed(spec) / spec.saving.interval * (1 - 1e-12));
  if (spec.kept_checkpoints && *spec.kept_checkpoints <= spoilt) {
    warnings.push_back(fmt::format(
        "checkpoint.keep is {}, but a corruption can spoil {} checkpoints before it is noticed. If it spoils "
        "all that are kept, the run starts again from its first step",
        *spec.kept_checkpoints, with_commas(spoilt)));
  }
  const double ever_saved = std::ceil(spec.work / spec.saving.interval);
  return std::min(ever_saved, spec.kept_checkpoints ? *spec.kept_checkpoints : 2 + spoilt);
}

void add_faults(sim::RunSpec& spec, const Scenario& scenario, const Step& step, Bytes state,
                const sim::ReplayOptions& options, Warnings& warnings) {
  add_failures(spec, scenario, step.time, options, warnings);
  add_slow_speeds(spec, scenario, step, options);
  if (scenario.plan.replica_groups > 1) {
    spec.groups = replica_groups_of(scenario, state, options.reporting_to({}));
    const auto is_shared = [](const std::vector<int>& groups) { return groups.size() > 1; };
    if (std::ranges::any_of(spec.groups->of_node, is_shared)) {
      warnings.emplace_back(
          "some nodes hold ranks of several failures.replica_groups, which therefore fail together. Use "
          "fewer "
          "groups, or put dp last in plan.order");
    }
  }
}

void choose_auto_spares(sim::RunSpec& spec, const Scenario& scenario) {
  const sim::Failures& failures = *scenario.failures;
  sim::SpareChoices choices{.outside_racks = failures.auto_spares && !failures.spares};
  const platforms::Cluster& cluster = scenario.cluster;
  if (failures.auto_spares_per_domain && !failures.spares_per_domain &&
      *cluster.domain_gpus > *cluster.gpus_per_node) {
    choices.most_in_rack = free_nodes_per_domain(cluster);
  }
  if (choices.outside_racks || choices.most_in_rack) {
    sim::choose_spares(spec, choices, scenario.seed);
  }
}

RecoveryPlan recovery_of(sim::RunSpec spec, const platforms::Cluster& cluster) {
  if (spec.groups) {
    spec.groups->of_node.clear();
  }
  const bool has_racks = spec.spares && *cluster.domain_gpus > *cluster.gpus_per_node;
  return {spec.planned_restart, spec.spares, has_racks ? std::optional(spec.racks.spares) : std::nullopt,
          spec.groups};
}

CauseEffect effect_of(const sim::Hazard& hazard, const sim::RunSpec& spec, Seconds step_time) {
  CauseEffect effect{hazard.effect};
  if (hazard.effect != sim::Effect::Slow || spec.recording) {
    return effect;
  }
  const double speed = hazard.impacts.front().speed;
  effect.step = step_time / speed;
  if (speed < 1 && can_be_evicted(hazard.per)) {
    const Seconds cost = spec.groups
                             ? (spec.groups->planned_restart + spec.groups->transfer) / spec.groups->count
                             : spec.saving.write + spec.planned_restart + spec.saving.read;
    effect.evicting_pays_beyond = cost / (1 - speed);
  }
  return effect;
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
  CheckpointCosts& checkpoint = run.checkpoint;
  checkpoint.storage_usd = checkpoint.kept * checkpoint.size.value / bytes_per_gib * (mean.wall() / month) *
                           cluster.storage.price_per_gib_month;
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

  options.begin("Timing checkpoints");
  run.checkpoint = checkpoint_costs(scenario, step.time, options.reporting_to(options.progress), warnings);

  sim::RunSpec spec;
  spec.work = run.ideal;
  spec.sizes.gpus_per_unit = scenario.cluster.gpus;
  spec.sizes.gpus_per_node = *scenario.cluster.gpus_per_node;
  if (scenario.failures) {
    add_faults(spec, scenario, step, run.checkpoint.size, options, warnings);
  }
  options.begin("Running trials");
  spec.saving.interval = spec.work;
  spec.kept_checkpoints = scenario.checkpoint ? scenario.checkpoint->keep : std::nullopt;
  if (run.checkpoint.mode) {
    spec.saving = run.checkpoint.saving;
    spec.saving.interval = choose_interval(spec, scenario, step.time);
    describe_saving(run, spec);
    warn_of_saving(run.checkpoint, step.time, warnings);
    run.checkpoint.kept = kept_checkpoints(spec, warnings);
  }
  if (scenario.failures) {
    choose_auto_spares(spec, scenario);
    run.recovery = recovery_of(spec, scenario.cluster);
  }

  // A trial that shrinks the job turns to another part for a while.
  const auto report = [&](double done) {
    options.begin("Running trials");
    options.progress(done);
  };
  run.trials = sim::run_trials(spec, scenario.seed, scenario.trials, options.progress ? report : Progress{});
  if (const auto ran = std::ssize(run.trials.lengths); ran < scenario.trials) {
    warnings.push_back(
        fmt::format("each trial is interrupted about {} times, so only {} of the {} trials were run",
                    abbreviated(run.trials.mean.incidents()), ran, scenario.trials));
  }
  if (const double rate = spec.failures_per_second(); rate > 0) {
    run.mtbf = Seconds{1 / rate};
  }
  if (run.mtbf || store_mtbf(spec)) {
    run.goodput_by_interval = sim::goodput_by_interval(spec, scenario.seed);
  }
  for (const sim::Hazard& hazard : spec.hazards) {
    run.causes.push_back(hazard.name);
    run.effects.push_back(effect_of(hazard, spec, step.time));
  }
  run.spare_gpus = spec.spare_nodes() * spec.sizes.gpus_per_node;
  add_bills(run, scenario.cluster);
  return run;
}

}  // namespace lockstep::analysis
