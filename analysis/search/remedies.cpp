#include "analysis/search/remedies.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "analysis/scenario/traits.hpp"
#include "analysis/search/plan_changes.hpp"
#include "analysis/search/step_bound.hpp"
#include "analysis/step/step.hpp"
#include "common/input/keys.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {
namespace {

/// The one above `current`, and so on up to `most`, with `alongside` in each.
Ladder multiples(const char* key, int current, int most, const Json& alongside = Json::object()) {
  Ladder ladder;
  for (int value = 2 * current; value <= most; value *= 2) {
    ladder.push_back(alongside);
    ladder.back()[key] = value;
  }
  return ladder;
}

/// Those that usually cost least come first.
std::vector<Ladder> ladders_for(const Scenario& scenario) {
  const workloads::Plan& plan = scenario.plan;
  const workloads::Model& model = *scenario.model;
  const int layers = std::ranges::max(layers_of_each_chunk(model, plan)) + model.mtp_layers;
  Ladder smaller_batches;
  for (int size = plan.micro_batch / 2; size >= 1; size /= 2) {
    smaller_batches.push_back({{"micro_batch", size}});
  }
  // Frameworks do not shard gradients or weights under a pipeline.
  Ladder sharding;
  for (int zero = plan.zero + 1; zero <= (plan.pp > 1 ? 1 : 3); ++zero) {
    sharding.push_back({{"zero", zero}});
  }
  return {smaller_batches,
          sharding,
          {{{"free_activations", true}}},
          multiples("ep", plan.ep, model.experts),
          recomputed_modules(model),
          recomputed_layers(model, plan),
          multiples("tp", plan.tp, *scenario.cluster.domain_gpus),
          multiples("pp", plan.pp, model.layers, {{"layers_per_stage", nullptr}}),
          {{{"offload_optimizer", true}}},
          layer_counts("offload_layers", layers, Json::object())};
}

/// Without what sets its ranks apart, a job is quick to replay.
Scenario healthy(Scenario scenario) {
  scenario.degraded = {};
  scenario.training->balanced_routing = true;
  scenario.training->expert_imbalance = 0;
  scenario.training->expert_load.reset();
  topology::Routing& routing = scenario.cluster.fabric.routing;
  routing = routing == topology::Routing::Ecmp ? topology::Routing::Adaptive : routing;
  if (has_placement(scenario.cluster, platforms::Placement::Random)) {
    scenario.cluster.placement = platforms::Placement::Packed;
  }
  return scenario;
}

struct Fitting {
  Scenario scenario;
  Remedy remedy;
};

class Trial {
 public:
  explicit Trial(const Scenario& scenario) : scenario_(scenario) { write_keys(scenario.plan, plan_); }

  /// Nothing if the changed plan cannot run.
  std::optional<Scenario> with(const Json& changes) const {
    Scenario changed = scenario_;
    Problems problems;
    problems.attempt([&] {
      changed.plan = changed_plan(scenario_.plan, changes);
      resolve(changed.plan, *changed.model, changed.cluster.gpus, problems, changed.warnings);
      problems.throw_if_any();
      check(*changed.training, *changed.model, changed.plan, problems, changed.warnings);
    });
    return problems.count() == 0 ? std::optional(changed) : std::nullopt;
  }

  std::optional<Fitting> fitting(Json changes) const {
    const std::optional<Scenario> changed = with(changes);
    const MemoryFit memory = changed ? training_memory_fit(*changed) : MemoryFit{};
    if (!memory.fits) {
      return std::nullopt;
    }
    changes["dp"] = *changed->plan.dp;
    Remedy remedy{.reserved = memory.reserved};
    for (const auto& change : changes.items()) {
      if (const Json& value = change.value(); value != plan_.value(change.key(), Json())) {
        remedy.settings.push_back("plan." + change.key() + "=" +
                                  (value.is_string() ? value.get<std::string>() : value.dump()));
      }
    }
    return Fitting{healthy(*changed), remedy};
  }

  /// The first rung that is enough on top of `changes`.
  std::optional<Fitting> climb(const Ladder& ladder, const Json& changes) const {
    for (const Json& rung : ladder) {
      Json together = changes;
      together.update(rung);
      if (std::optional<Fitting> found = fitting(together)) {
        return found;
      }
    }
    return std::nullopt;
  }

  /// `changes` with the rung that saves most, if any saves memory.
  Json strongest(const Ladder& ladder, const Json& changes) const {
    Json best = changes;
    Bytes least = training_memory_fit(*with(changes)).reserved;
    for (const Json& rung : ladder) {
      Json together = changes;
      together.update(rung);
      const std::optional<Scenario> changed = with(together);
      if (const Bytes reserved = changed ? training_memory_fit(*changed).reserved : least; reserved < least) {
        least = reserved;
        best = together;
      }
    }
    return best;
  }

 private:
  const Scenario& scenario_;
  Json plan_;
};

/// While no way is enough, the next cheapest is used in full, and the others are tried on top of it.
std::vector<Fitting> fitting_plans(const Scenario& scenario) {
  const Trial trial(scenario);
  const std::vector<Ladder> ladders = ladders_for(scenario);
  std::vector<Fitting> plans;
  // ZeRO-1 saves memory at no cost, so the other ways build on it unless it is enough.
  const Json sharded = {{"zero", std::max(1, scenario.plan.zero)}};
  Json changes =
      trial.fitting(sharded) ? Json::object() : trial.strongest(Ladder(1, sharded), Json::object());
  for (auto first = ladders.begin(); first != ladders.end() && plans.empty(); ++first) {
    for (auto ladder = first; ladder != ladders.end(); ++ladder) {
      if (const std::optional<Fitting> found = trial.climb(*ladder, changes)) {
        plans.push_back(*found);
      }
    }
    changes = trial.strongest(*first, changes);
  }
  return plans;
}

}  // namespace

std::vector<Remedy> memory_remedies(const Scenario& scenario, const Progress& progress) {
  constexpr size_t most_remedies = 3;
  const std::vector<Fitting> plans = fitting_plans(scenario);
  if (plans.empty()) {
    return {};
  }
  // The job as it is, a bound for each plan, and at most a replay for each.
  Meter tried(progress, 1 + 2 * plans.size());
  const Scenario unchanged = healthy(scenario);
  const Seconds time = training_step_time(unchanged);
  tried.add();
  sim::Machine machine = machine_of(unchanged);
  std::multimap<double, const Fitting*> by_least_slowdown;
  for (const Fitting& plan : plans) {
    by_least_slowdown.emplace(step_time_bound(plan.scenario, machine, Detail::Full) / time - 1, &plan);
    tried.add();
  }
  std::vector<Remedy> remedies;
  for (const auto& [least, plan] : by_least_slowdown) {
    if (remedies.size() < most_remedies || least < remedies.back().slowdown) {
      remedies.emplace_back(plan->remedy).slowdown = training_step_time(plan->scenario) / time - 1;
      std::ranges::stable_sort(remedies, {}, &Remedy::slowdown);
      remedies.resize(std::min(remedies.size(), most_remedies));
    }
    tried.add();
  }
  return remedies;
}

}  // namespace lockstep::analysis
