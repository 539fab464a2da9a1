#include "analysis/whole_run/shrinking.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include "analysis/step/step.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {
namespace {

/// Where a job has more sizes than this, each takes the step time of the next larger that is simulated.
constexpr int most_simulated_sizes = 16;

/// Each replica keeps its own batch, so the global batch shrinks with them.
Scenario with_replicas(Scenario scenario, int replicas) {
  scenario.training->global_batch = scenario.training->global_batch / *scenario.plan.dp * replicas;
  scenario.plan.dp = replicas;
  scenario.cluster.gpus = scenario.plan.ranks();
  std::erase_if(scenario.degraded.slow_gpus,
                [&](const auto& slow) { return slow.rank >= scenario.cluster.gpus; });
  return scenario;
}

/// The fewest replicas that hold whole expert-parallel and sharding groups.
int replicas_per_unit(const workloads::Plan& plan) {
  workloads::Plan unit = plan;
  for (unit.dp = 1; *unit.dp < *plan.dp; ++*unit.dp) {
    if (*plan.dp % *unit.dp == 0 && *unit.dp % fewest_replicas(plan) == 0 &&
        (unit.ranks() % plan.sites == 0) && (plan.cp * *unit.dp) % plan.shard_group.value_or(1) == 0) {
      break;
    }
  }
  return *unit.dp;
}

/// Shards of the optimizer's state grow as replicas leave, so memory sets the smallest size.
int fewest_units(const Scenario& scenario, int replicas_each, int units) {
  const auto fits = [&](int count) {
    const Scenario sized = with_replicas(scenario, count * replicas_each);
    return training_memory_fit(sized).fits;
  };
  if (!fits(units)) {
    return 1;  // The user has been warned, and is simulating the plan all the same.
  }
  int too_few = 0;
  while (units - too_few > 1) {
    const int middle = (too_few + units) / 2;
    (fits(middle) ? units : too_few) = middle;
  }
  return units;
}

}  // namespace

void allow_shrinking(sim::Sizes& sizes, const Scenario& scenario, Seconds step_time,
                     const sim::ReplayOptions& options) {
  const int replicas_each = replicas_per_unit(scenario.plan);
  sizes.units = *scenario.plan.dp / replicas_each;
  sizes.fewest_units = fewest_units(scenario, replicas_each, sizes.units);
  sizes.gpus_per_unit = scenario.cluster.gpus / sizes.units;
  const int all = sizes.units;
  const int stride = (all + most_simulated_sizes - 1) / most_simulated_sizes;
  const auto step_times = std::make_shared<std::map<int, Seconds>>();
  step_times->emplace(all, step_time);
  const auto replays = std::make_shared<Remainder>(options.progress);
  sizes.speed = [=, &scenario](int units) {
    const int simulated = all - (all - units) / stride * stride;
    if (!step_times->contains(simulated)) {
      // Only the trials show how far the job shrinks.
      constexpr double likely_sizes_left = 3;
      options.begin("Replaying smaller jobs");
      step_times->emplace(simulated,
                          training_step_time(with_replicas(scenario, simulated * replicas_each),
                                             options.reporting_to(replays->take(likely_sizes_left))));
    }
    return std::min(1.0, step_time / step_times->at(simulated) * units / all);
  };
}

}  // namespace lockstep::analysis
