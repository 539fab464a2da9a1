#include "analysis/search/plan_space.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "common/names.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {
namespace {

using workloads::Plan;
using Values = std::vector<int>;

/// Just 1 if `parts` do not divide `whole`: the plan is then illegal, and its check says why.
Values divisors(std::int64_t whole, std::int64_t parts = 1) {
  const int number = whole % parts == 0 ? static_cast<int>(whole / parts) : 1;
  Values found;
  for (int divisor = 1; divisor <= number / divisor; ++divisor) {
    if (number % divisor == 0) {
      found.insert(found.end(), {divisor, number / divisor});
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

Values up_to(Values values, std::int64_t largest) {
  std::erase_if(values, [&](int value) { return value > std::max<std::int64_t>(largest, 1); });
  return values;
}

/// Keys that are still open stand at 1, so this is what the keys chosen so far take.
std::int64_t gpus_per_replica(const Plan& plan) {
  return std::int64_t{plan.tp} * plan.cp * plan.pp;
}

Values free_degrees(const Scenario& scenario, const Plan& plan) {
  return divisors(scenario.cluster.gpus, gpus_per_replica(plan) * plan.dp.value_or(1));
}

Values tp_values(const Scenario& scenario, const Plan& plan) {
  return up_to(free_degrees(scenario, plan), scenario.model->heads);
}

Values pp_values(const Scenario& scenario, const Plan& plan) {
  return up_to(free_degrees(scenario, plan), scenario.model->layers);
}

Values cp_values(const Scenario& scenario, const Plan& plan) {
  // A shorter share of the sequence has too little attention to hide its exchange behind.
  constexpr int fewest_tokens = 2048;
  return up_to(free_degrees(scenario, plan), scenario.training->seq_len / fewest_tokens);
}

Values ep_values(const Scenario& scenario, const Plan& /*plan*/) {
  return up_to(divisors(std::max(scenario.model->experts, 1)), scenario.cluster.gpus);
}

Values micro_batch_values(const Scenario& scenario, const Plan& plan) {
  const std::int64_t replicas = std::max<std::int64_t>(scenario.cluster.gpus / gpus_per_replica(plan), 1);
  return divisors(scenario.training->global_batch, replicas);
}

/// Powers of two, and the numbers that split the layers evenly, with or without a slot each for the embedding
/// and the head.
Values virtual_stage_values(const Scenario& scenario, const Plan& plan) {
  if (const workloads::PipelineShape shape = shape_of(plan.schedule);
      shape != workloads::PipelineShape::Loop) {
    return {shape == workloads::PipelineShape::V ? 2 : 1};
  }
  const int layers = scenario.model->layers;
  Values values = {1};
  for (int count = 2; plan.pp > 1 && count <= (layers + 2) / plan.pp; ++count) {
    const int slots = count * plan.pp;
    if (std::has_single_bit(static_cast<unsigned>(count)) || layers % slots == 0 ||
        (layers + 2) % slots == 0) {
      values.push_back(count);
    }
  }
  return values;
}

Values zero_values(const Scenario& /*scenario*/, const Plan& /*plan*/) {
  return {0, 1, 2, 3};
}

struct NumericKey {
  const char* name;
  int Plan::*member;
  /// Given the keys before it in the table.
  Values (*values)(const Scenario&, const Plan&);
};

constexpr std::array numeric_keys = {
    NumericKey{"plan.tp", &Plan::tp, tp_values},
    NumericKey{"plan.cp", &Plan::cp, cp_values},
    NumericKey{"plan.pp", &Plan::pp, pp_values},
    NumericKey{"plan.ep", &Plan::ep, ep_values},
    NumericKey{"plan.micro_batch", &Plan::micro_batch, micro_batch_values},
    NumericKey{"plan.virtual_stages", &Plan::virtual_stages, virtual_stage_values},
    NumericKey{"plan.zero", &Plan::zero, zero_values},
};
constexpr const char* recompute_key = "plan.recompute";

std::vector<Plan> with_each_value(const std::vector<Plan>& plans, const NumericKey& key,
                                  const Scenario& scenario) {
  std::vector<Plan> extended;
  for (const Plan& plan : plans) {
    for (const int value : key.values(scenario, plan)) {
      extended.push_back(plan);
      extended.back().*key.member = value;
    }
  }
  return extended;
}

std::vector<Plan> with_each_recompute(const std::vector<Plan>& plans) {
  std::vector<Plan> extended;
  for (const Plan& plan : plans) {
    for (size_t mode = 0; mode < names(plan.recompute).size(); ++mode) {
      extended.push_back(plan);
      extended.back().recompute = static_cast<workloads::Recompute>(mode);
    }
  }
  return extended;
}

}  // namespace

std::vector<Plan> candidate_plans(const Scenario& scenario, const ScenarioSource& source) {
  std::vector<Plan> plans = {scenario.plan};
  for (const NumericKey& key : numeric_keys) {
    if (!source.has(key.name)) {
      plans = with_each_value(plans, key, scenario);
    }
  }
  return source.has(recompute_key) ? plans : with_each_recompute(plans);
}

std::vector<Setting> searched_settings(const Plan& plan) {
  std::vector<Setting> settings;
  for (const NumericKey& key : numeric_keys) {
    settings.push_back({key.name, std::to_string(plan.*key.member)});
  }
  settings.push_back({recompute_key, '"' + name_of(plan.recompute) + '"'});
  return settings;
}

}  // namespace lockstep::analysis
