#include "analysis/exports/export.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/exports/framework_rules.hpp"
#include "analysis/exports/writers.hpp"
#include "analysis/step/memory_fit.hpp"
#include "common/text.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {

namespace {

/// With every default filled in, and without the keys that have no effect.
Json plain_plan(const Scenario& scenario) {
  using workloads::Module;
  workloads::Plan plan = scenario.plan;
  const workloads::Model& model = *scenario.model;
  plan.order = is_ordered_as(plan, "tp-cp-dp-pp") ? "tp-cp-dp-pp" : plan.order;
  plan.layers_per_stage = layers_of_each_chunk(model, plan);
  plan.expert_tp = plan.expert_slices();
  plan.expert_overlap = plan.overlaps_experts();
  plan.dtensor = plan.uses_dtensor();
  plan.tp_gradient_overlap = plan.tp_gradient_overlap.value_or(plan.tp_overlap && !plan.uses_dtensor());
  plan.shard_group = plan.shard_group.value_or(plan.cp * *plan.dp);
  plan.recompute_modules = plan.recompute_modules.value_or(
      model.latent_attention ? std::vector{Module::CoreAttention, Module::LatentExpansion}
                             : std::vector{Module::CoreAttention});
  Json keys;
  write_keys(plan, keys);
  const auto drop_if = [&](bool is_idle, std::initializer_list<const char*> names) {
    if (is_idle) {
      std::ranges::for_each(names, [&](const char* name) { keys.erase(name); });
    }
  };
  drop_if(true, {"split_experts"});
  drop_if(plan.tp == 1, {"sequence_parallel", "tp_overlap", "tp_gradient_overlap"});
  drop_if(plan.cp == 1, {"cp_exchange"});
  drop_if(plan.pp == 1, {"schedule", "pp_overlap"});
  drop_if(plan.ep == 1, {"expert_dispatch", "dispatch_sms", "expert_overlap"});
  drop_if(model.experts == 0, {"expert_tp"});
  drop_if(plan.cp * *plan.dp == 1, {"zero", "dp_overlap", "bucket"});
  drop_if(plan.cp * *plan.dp == 1 || plan.zero < 3, {"prefetch", "reshard_after_forward"});
  drop_if(plan.zero == 0, {"shard_group"});
  drop_if(plan.recompute != workloads::Recompute::Selective, {"recompute_modules"});
  drop_if(plan.recompute != workloads::Recompute::Full, {"recompute_layers"});
  return keys;
}

/// Without what describes the data, and not the launch.
Json plain_training(const Scenario& scenario) {
  workloads::Training training = *scenario.training;
  const bool is_flash = training.attention == workloads::AttentionKernel::Flash;
  training.dropout = training.dropout.value_or(!is_flash);
  training.fused_loss = training.fused_loss.value_or(is_flash);
  training.narrow_weights = training.narrow_weights && is_narrow_float(training.precision);
  Json keys;
  write_keys(training, keys);
  for (const char* name :
       {"tokens", "expert_imbalance", "expert_load", "balanced_routing", "document_length"}) {
    keys.erase(name);
  }
  return keys;
}

template <class Report>
void for_each_difference(const Json& wanted, Json got, Report report) {
  for (const auto& member : wanted.items()) {
    if (got[member.key()] != member.value()) {
      report(member.key(), brief(member.value()),
             got[member.key()].is_null() ? "its default" : brief(got[member.key()]));
    }
  }
}

/// Replica groups and sites that train apart need more than arguments, but their sharding can be kept.
Scenario as_one_job(Scenario scenario) {
  workloads::Plan& plan = scenario.plan;
  if (plan.replica_groups * plan.islands() > 1) {
    scenario.warnings.push_back(fmt::format(
        "the export keeps the sharding that {} needs, but does not turn that feature on; torchft can",
        plan.replica_groups > 1 ? "failures.replica_groups" : "plan.sync_every"));
    plan.shard_group =
        plan.zero > 0 ? std::optional(group_size(plan, workloads::Group::Shards)) : std::nullopt;
    plan.replica_groups = plan.sites = 1;
  }
  return scenario;
}

}  // namespace

Json plain_model(workloads::Model model) {
  std::vector<workloads::Mixer> mixers;
  std::vector<workloads::FeedForward> mlps;
  for (int layer = 0; layer < model.layers; ++layer) {
    mixers.push_back(kind_of_layer(model, layer).mixer);
    mlps.push_back(kind_of_layer(model, layer).feed_forward);
  }
  const bool has_dense = count_layers(model, workloads::FeedForward::Dense) > 0;
  model.dense_ffn = has_dense ? model.dense_ffn.value_or(*model.ffn) : 1;
  model.top_groups = model.top_groups.value_or(model.expert_groups);
  model.outputs = model.outputs.value_or(model.vocab);
  model.mixers = mixers;
  model.mlps = mlps;
  Json keys;
  write_keys(model, keys);
  for (const char* name : {"name", "description", "quantization", "dense_layers", "full_attention_every"}) {
    keys.erase(name);
  }
  return keys;
}

ExportedJob export_job(const Scenario& given, ExportTarget target) {
  require_one_job(given, "an export");
  if (!given.training || given.workload_unchecked) {
    throw InputError("training: only a training job can be exported, and the scenario has none");
  }
  const Scenario scenario = as_one_job(given);
  const bool is_megatron = target == ExportTarget::Megatron;
  const std::string framework = is_megatron ? "Megatron-LM" : "torchtitan";
  Problems problems;
  // The framework brings its own layers, whichever profile the scenario has.
  Scenario launched = scenario;
  launched.plan.dtensor = !is_megatron;
  for (const auto& [key, reason] :
       refusals_of(is_megatron ? platforms::Framework::Megatron : platforms::Framework::Pytorch,
                   *scenario.model, launched.plan, *scenario.training)) {
    problems.add(key, reason);
  }
  problems.throw_if_any(framework + " cannot launch this job");

  const ScenarioSource nothing(Json::object(), framework, ".");
  Draft draft(nothing);
  draft.state("cluster.gpus", scenario.cluster.gpus);
  ExportedJob job{(is_megatron ? write_megatron : write_torchtitan)(scenario, draft), scenario.warnings};
  ScenarioSource source = draft.finish(nothing);
  source.set("cluster", to_json(scenario)["cluster"]);
  // Memory depends on the profile, and the scenario's own stands if it is of this framework.
  if ((scenario.software.framework == platforms::Framework::Megatron) == is_megatron) {
    source.set("software", to_json(scenario)["software"]);
  }
  launched = resolve(source);

  for_each_difference(plain_model(*scenario.model), plain_model(*launched.model),
                      [&](const auto& key, const auto& wanted, const auto&) {
                        problems.add("model." + key, fmt::format("no argument gives {}", wanted));
                      });
  problems.throw_if_any(framework + " cannot be told this model");
  for (const auto& [section, plain] : {std::pair{"plan", &plain_plan}, {"training", &plain_training}}) {
    for_each_difference(plain(scenario), plain(launched),
                        [&, section = section](const auto& key, const auto& wanted, const auto& got) {
                          job.warnings.push_back(fmt::format(
                              "{}.{} is {}, but {} will run with {}; set it so to simulate what is launched",
                              section, key, wanted, framework, got));
                        });
  }
  if (const MemoryFit memory = training_memory_fit(launched); !memory.fits) {
    job.warnings.push_back(fmt::format("as it is launched, the job needs {} on a GPU with {}",
                                       pretty(memory.reserved), pretty(memory.capacity)));
  }
  return job;
}

}  // namespace lockstep::analysis
