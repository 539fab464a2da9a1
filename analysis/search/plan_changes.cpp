#include "analysis/search/plan_changes.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/exports/framework_rules.hpp"
#include "analysis/step/memory_fit.hpp"
#include "common/input/keys.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {
namespace {

class Changes {
 public:
  explicit Changes(const Scenario& scenario) : scenario_(scenario), plan_(scenario.plan) {
    write_keys(plan_, keys_);
  }

  void of_overlaps() {
    add_if(plan_.tp > 1, {{"tp_overlap", !plan_.tp_overlap}});
    add_if(plan_.tp > 1, {{"sequence_parallel", true}});
    add_if(plan_.pp > 1, {{"pp_overlap", true}});
    add_if(plan_.cp * *plan_.dp > 1, {{"dp_overlap", !plan_.dp_overlap}});
    for (const std::string& exchange : all_names<workloads::CpExchange>()) {
      add_if(plan_.cp > 1, {{"cp_exchange", exchange}});
    }
  }

  void of_pipeline() {
    for (const char* order : {"tp-cp-pp-dp", "tp-cp-dp-pp"}) {
      add_if(!is_ordered_as(plan_, order), {{"order", order}});
    }
    if (plan_.pp == 1) {
      return;
    }
    using enum workloads::PipelineShape;
    for (const std::string& name : all_names<workloads::Schedule>()) {
      const workloads::PipelineShape shape = shape_of(from_name<workloads::Schedule>(name));
      const int chunks = shape == Loop ? plan_.virtual_stages : shape == V ? 2 : 1;
      add_if(name != "gpipe" && name != name_of(plan_.schedule),
             with_new_chunks({{"schedule", name}, {"virtual_stages", chunks}}));
    }
    if (shape_of(plan_.schedule) == Loop) {
      halve_and_double("virtual_stages");
    }
  }

  void of_experts() {
    if (scenario_.model->experts == 0) {
      return;
    }
    for (const std::string& dispatch : all_names<workloads::ExpertDispatch>()) {
      add_if(plan_.ep > 1, {{"expert_dispatch", dispatch}, {"dispatch_sms", nullptr}});
    }
    add_if(plan_.ep > 1, {{"expert_overlap", !plan_.overlaps_experts()}});
    add_if(plan_.tp > 1, {{"expert_tp", plan_.expert_slices() == 1 ? plan_.tp : 1}});
    halve_and_double("ep");
  }

  void of_degrees() {
    for (const char* key : {"tp", "cp", "pp", "micro_batch"}) {
      halve_and_double(key);
    }
    for (const int zero : {1, 2, 3}) {
      add_if(plan_.cp * *plan_.dp > 1 && (zero == 1 || plan_.pp == 1), {{"zero", zero}});
    }
  }

  void of_memory() {
    add({{"recompute", "none"}, {"recompute_modules", nullptr}, {"recompute_layers", nullptr}});
    add_first_that_fits(recomputed_modules(*scenario_.model));
    add_first_that_fits(recomputed_layers(*scenario_.model, plan_));
    add_if(scenario_.software.framework == platforms::Framework::Pytorch,
           {{"recompute", "selective"}, {"recompute_modules", {"per-op"}}, {"recompute_layers", nullptr}});
    add({{"free_activations", false}});
    add({{"offload_optimizer", false}});
    add({{"offload_layers", 0}});
  }

  std::vector<Json> all;

 private:
  /// Without what the plan has already.
  void add(const Json& change) {
    Json news;
    for (const auto& member : change.items()) {
      if (member.value() != keys_.value(member.key(), Json())) {
        news[member.key()] = member.value();
      }
    }
    if (!news.is_null()) {
      all.push_back(news);
    }
  }

  void add_if(bool applies, const Json& change) { add(applies ? change : Json::object()); }

  Json with_new_chunks(Json change) const {
    if (change.value("pp", plan_.pp) * change.value("virtual_stages", plan_.virtual_stages) !=
        plan_.pp * plan_.virtual_stages) {
      change["layers_per_stage"] = nullptr;
    }
    return change;
  }

  void halve_and_double(const char* key) {
    const int value = keys_[key];
    add_if(value % 2 == 0, with_new_chunks({{key, value / 2}}));
    add(with_new_chunks({{key, 2 * value}}));
  }

  void add_first_that_fits(const Ladder& ladder) {
    const auto rung = std::ranges::find_if(ladder, [&](const Json& change) {
      workloads::Plan changed = changed_plan(plan_, change);
      changed.dp = plan_.dp;
      return training_memory_fit(scenario_, changed).has_room();
    });
    if (plan_.recompute != workloads::Recompute::None && rung != ladder.end()) {
      add(*rung);
    }
  }

  const Scenario& scenario_;
  const workloads::Plan& plan_;
  Json keys_;
};

}  // namespace

Ladder layer_counts(const char* key, int layers, const Json& alongside) {
  const int stride = (layers + 15) / 16;
  Ladder ladder;
  for (int count = stride; count < layers + stride && stride > 0; count += stride) {
    ladder.push_back(alongside);
    ladder.back()[key] = std::min(count, layers);
  }
  return ladder;
}

Ladder recomputed_modules(const workloads::Model& model) {
  Json modules = {"layernorm"};
  Ladder ladder;
  const auto add = [&](bool applies, const char* module) {
    if (applies) {
      modules.push_back(module);
      ladder.push_back(
          {{"recompute", "selective"}, {"recompute_modules", modules}, {"recompute_layers", nullptr}});
    }
  };
  add(model.experts > 0, "moe_act");
  add(model.latent_attention.has_value(), "mla_up_proj");
  add(count_layers(model, workloads::FeedForward::Dense) > 0, "mlp");
  add(model.experts > 0, "moe");
  return ladder;
}

Ladder recomputed_layers(const workloads::Model& model, const workloads::Plan& plan) {
  return layer_counts("recompute_layers",
                      std::ranges::max(layers_of_each_chunk(model, plan)) + model.mtp_layers,
                      {{"recompute", "full"}, {"recompute_modules", nullptr}});
}

std::vector<Json> plan_changes(const Scenario& scenario) {
  Changes changes(scenario);
  changes.of_overlaps();
  changes.of_pipeline();
  changes.of_experts();
  changes.of_memory();
  changes.of_degrees();
  return changes.all;
}

workloads::Plan changed_plan(const workloads::Plan& plan, const Json& change) {
  Json keys;
  write_keys(plan, keys);
  keys.erase("dp");
  keys.update(change);
  return read_keys<workloads::Plan>(keys, "plan");
}

}  // namespace lockstep::analysis
