#include "analysis/search/plan_space.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/input/keys.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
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

struct RefinedKey {
  const char* name;
  void (*write)(const Plan&, Json&);
};

template <auto Plan::*member>
void write_member(const Plan& plan, Json& json) {
  write_value(plan.*member, json);
}

/// The grid gives these their likeliest values, and the search then tries others on its best plan.
constexpr std::array refined_keys = {
    RefinedKey{"plan.order", write_member<&Plan::order>},
    RefinedKey{"plan.schedule", write_member<&Plan::schedule>},
    RefinedKey{"plan.tp_overlap", write_member<&Plan::tp_overlap>},
    RefinedKey{"plan.dp_overlap", write_member<&Plan::dp_overlap>},
    RefinedKey{"plan.cp_exchange", write_member<&Plan::cp_exchange>},
    RefinedKey{"plan.expert_tp", write_member<&Plan::expert_tp>},
    RefinedKey{"plan.expert_dispatch", write_member<&Plan::expert_dispatch>},
    RefinedKey{"plan.expert_overlap", write_member<&Plan::expert_overlap>},
    RefinedKey{"plan.recompute_modules", write_member<&Plan::recompute_modules>},
    RefinedKey{"plan.recompute_layers", write_member<&Plan::recompute_layers>},
};

void guess_the_rest(Plan& plan, const Scenario& scenario, const ScenarioSource& source) {
  using enum workloads::Module;
  const workloads::Model& model = *scenario.model;
  const platforms::Cluster& cluster = scenario.cluster;
  const bool is_pytorch = scenario.software.framework == platforms::Framework::Pytorch;
  if (!source.has("plan.order") && plan.pp > 1 && (is_pytorch || model.experts > 0)) {
    plan.order = "tp-cp-dp-pp";
  }
  if (!source.has("plan.tp_overlap")) {
    plan.tp_overlap = plan.tp > 1 && plan.sequence_parallel && (!is_pytorch || scenario.training->compiled);
  }
  if (!source.has("plan.expert_tp") && !source.has("plan.split_experts") && plan.ep > 1 && plan.tp > 1) {
    plan.expert_tp = 1;
  }
  if (!source.has("plan.expert_dispatch") && plan.ep > *cluster.gpus_per_node &&
      !scenario.training->capacity_factor) {
    const bool has_racks = cluster.domain_gpus > cluster.gpus_per_node;
    plan.expert_dispatch = has_racks && !is_pytorch && scenario.training->dispatch_precision != Precision::Fp8
                               ? workloads::ExpertDispatch::HybridEp
                               : workloads::ExpertDispatch::DeepEp;
  }
  // Fused attention leaves nothing for the default modules to save.
  if (!source.has("plan.recompute_modules") && !source.has(recompute_key) &&
      plan.recompute == workloads::Recompute::Selective &&
      scenario.training->attention == workloads::AttentionKernel::Flash) {
    plan.recompute_modules = {is_pytorch ? PerOp : Norms};
    if (!is_pytorch && model.experts > 0) {
      plan.recompute_modules->push_back(ExpertActivation);
    }
    if (!is_pytorch && model.latent_attention) {
      plan.recompute_modules->push_back(LatentExpansion);
    }
  }
}

}  // namespace

std::vector<Plan> candidate_plans(const Scenario& scenario, const ScenarioSource& source) {
  std::vector<Plan> plans = {scenario.plan};
  for (const NumericKey& key : numeric_keys) {
    if (!source.has(key.name)) {
      plans = with_each_value(plans, key, scenario);
    }
  }
  if (!source.has(recompute_key)) {
    plans = with_each_recompute(plans);
  }
  std::ranges::for_each(plans, [&](Plan& plan) { guess_the_rest(plan, scenario, source); });
  return plans;
}

std::vector<Plan> plans_of_any_size(Scenario scenario, const ScenarioSource& source) {
  // The search's last stage reaches past these limits.
  constexpr int most_tp = 8;
  constexpr int usual_tokens = 8192;
  // Kernels gain little from a micro-batch of more activations than this.
  constexpr double filling_elements = 1 << 26;
  const double sequence = static_cast<double>(scenario.training->seq_len);
  const auto most_micro_batch =
      static_cast<int>(std::clamp(filling_elements / sequence / scenario.model->hidden, 2.0, 16.0));
  const auto most_cp = static_cast<int>(std::max(1.0, sequence / usual_tokens));

  // Every power of two divides this, beside the degrees that are fixed.
  scenario.cluster.gpus = static_cast<int>(std::min<std::int64_t>(gpus_per_replica(scenario.plan), 1 << 15))
                          << 15;
  ScenarioSource one_size = source;
  one_size.set("plan.micro_batch", scenario.plan.micro_batch);
  std::vector<Plan> shapes = candidate_plans(scenario, one_size);
  std::erase_if(shapes, [&](const Plan& plan) {
    return (!source.has("plan.tp") && plan.tp > most_tp) || (!source.has("plan.cp") && plan.cp > most_cp) ||
           (!source.has("plan.zero") && plan.zero % 2 == 0);
  });
  std::vector<Plan> plans = shapes;
  for (int size = 2; size <= most_micro_batch && !source.has("plan.micro_batch"); ++size) {
    for (const Plan& shape : shapes) {
      plans.emplace_back(shape).micro_batch = size;
    }
  }
  return plans;
}

std::vector<Setting> searched_settings(const Plan& plan) {
  std::vector<Setting> settings;
  settings.reserve(numeric_keys.size() + 1 + refined_keys.size());
  for (const NumericKey& key : numeric_keys) {
    settings.push_back({key.name, std::to_string(plan.*key.member)});
  }
  settings.push_back({recompute_key, '"' + name_of(plan.recompute) + '"'});
  for (const RefinedKey& key : refined_keys) {
    Json value;
    key.write(plan, value);
    settings.push_back({key.name, value.dump()});
  }
  return settings;
}

std::string name_of_plan(const Plan& plan) {
  std::string name;
  for (const Setting& setting : searched_settings(plan)) {
    name += setting.value + " ";
  }
  return name;
}

std::string describe_choices(const Plan& plan) {
  const std::vector<Setting> usual = searched_settings(defaults<Plan>());
  std::vector<std::string> choices;
  for (size_t index = 0; const Setting& setting : searched_settings(plan)) {
    if (setting.value != usual[index++].value) {
      choices.push_back(heading_of(setting.key) + " " + label_of(Json::parse(setting.value)));
    }
  }
  return choices.empty() ? "data parallelism alone" : join(choices);
}

bool is_searched(const std::string& key, const ScenarioSource& source) {
  const bool is_implied = (key == "plan.expert_tp" && source.has("plan.split_experts")) ||
                          (key.starts_with(recompute_key) && source.has(recompute_key));
  return !source.has(key) && !is_implied &&
         std::ranges::count(searched_settings(Plan{}), key, &Setting::key) > 0;
}

void drop_idle_choices(Plan& plan, const ScenarioSource& source) {
  const auto usual = defaults<Plan>();
  const auto drop_if = [&](bool is_idle, const char* key, auto member) {
    plan.*member = is_idle && !source.has(key) ? usual.*member : plan.*member;
  };
  drop_if(plan.tp == 1, "plan.tp_overlap", &Plan::tp_overlap);
  drop_if(plan.expert_tp == plan.tp, "plan.expert_tp", &Plan::expert_tp);
  drop_if(plan.cp == 1, "plan.cp_exchange", &Plan::cp_exchange);
  drop_if(plan.pp == 1, "plan.order", &Plan::order);
  drop_if(plan.pp == 1, "plan.schedule", &Plan::schedule);
  drop_if(plan.pp == 1, "plan.virtual_stages", &Plan::virtual_stages);
  drop_if(plan.ep == 1, "plan.expert_dispatch", &Plan::expert_dispatch);
  drop_if(plan.ep == 1, "plan.expert_overlap", &Plan::expert_overlap);
}

}  // namespace lockstep::analysis
