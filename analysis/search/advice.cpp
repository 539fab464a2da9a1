#include "analysis/search/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/exports/framework_rules.hpp"
#include "analysis/run.hpp"
#include "analysis/scenario/traits.hpp"
#include "analysis/search/plan_changes.hpp"
#include "analysis/search/remedies.hpp"
#include "analysis/sweep/results_table.hpp"
#include "common/pace.hpp"

namespace lockstep::analysis {
namespace {

/// Less than this is within the replay's own error.
constexpr double least_gain = 0.001;

std::string twice_in_gigabits(ByteRate rate) {
  return fmt::format("{:g}Gb/s", 2 * (rate / gigabit_per_second));
}

Json with_twice_the_bandwidth(const topology::Sites& sites) {
  Json keys = {{"cluster.sites.bandwidth", twice_in_gigabits(sites.bandwidth)}};
  for (size_t index = 0; index < sites.links.size(); ++index) {
    if (const std::optional<ByteRate> own = sites.links[index].bandwidth) {
      keys[fmt::format("cluster.sites.links.{}.bandwidth", index)] = twice_in_gigabits(*own);
    }
  }
  return keys;
}

class Proposals {
 public:
  Proposals(const ScenarioSource& source, const Scenario& scenario) : source_(source), scenario_(scenario) {}

  void of_plan() {
    for (const Json& change : plan_changes(scenario_)) {
      Json keys;
      for (const auto& member : change.items()) {
        keys["plan." + member.key()] = member.value();
      }
      if (source_.has("plan.dp") &&
          (change.contains("tp") || change.contains("cp") || change.contains("pp"))) {
        keys["plan.dp"] = nullptr;
      }
      add(AdviceKind::Setting, keys);
    }
  }

  void of_remedies() {
    for (const Remedy& remedy : memory_remedies(scenario_)) {
      Json keys;
      for (const std::string& setting : remedy.settings) {
        keys[setting.substr(0, setting.find('='))] = parse_value(setting.substr(setting.find('=') + 1));
      }
      add(AdviceKind::Setting, keys);
    }
  }

  void of_job() {
    const auto offer = [&](bool applies, const char* key, const Json& value) {
      add(AdviceKind::Setting, applies ? Json{{key, value}} : Json());
    };
    offer(!scenario_.training->cuda_graphs, "training.cuda_graphs", true);
    offer(!has_placement(scenario_.cluster, platforms::Placement::Packed), "cluster.placement", "packed");
    offer(scenario_.cluster.segment_gpus.has_value(), "cluster.segment_gpus", nullptr);
    offer(!scenario_.cluster.pxn, "cluster.pxn", true);
    if (const auto& checkpoint = scenario_.checkpoint; can_fail(scenario_)) {
      offer(checkpoint && std::holds_alternative<Seconds>(checkpoint->interval), "checkpoint.interval",
            "auto");
      offer(!checkpoint || checkpoint->mode == sim::SaveMode::Sync, "checkpoint.mode", "async");
    }
  }

  void of_hardware() {
    const auto offer = [&](bool applies, const std::string& key, const Json& value) {
      add(AdviceKind::Hardware, applies ? Json{{key, value}} : Json());
    };
    constexpr int of_rack = 72;
    const platforms::Cluster& cluster = scenario_.cluster;
    const bool has_fabric = !stays_in_one_domain(cluster);
    const int rack = of_rack / *cluster.gpus_per_node * *cluster.gpus_per_node;
    offer(has_fabric, "cluster.nic_bandwidth", twice_in_gigabits(*cluster.nic_bandwidth));
    offer(has_fabric, "cluster.domain_gpus", std::max(rack, 2 * *cluster.domain_gpus));
    offer(cluster.gpus > 1, "cluster.scale_up_bandwidth",
          fmt::format("{:g}GB/s", 2 * (*cluster.scale_up_bandwidth / gigabyte_per_second)));
    if (site_count(cluster) > 1) {
      add(AdviceKind::Hardware, with_twice_the_bandwidth(*cluster.sites));
    }
    offer(cluster.fabric.oversubscription > 1, "cluster.fabric.oversubscription", 1);
    offer(has_fabric && cluster.fabric.routing == topology::Routing::Ecmp, "cluster.fabric.routing",
          "adaptive");
    Json degraded;
    write_keys(scenario_.degraded, degraded);
    for (const auto& part : degraded.items()) {
      offer(part.value().is_array() ? !part.value().empty() : part.value() != 0, "degraded." + part.key(),
            part.value().is_array() ? Json::array() : Json(0));
    }
  }

  std::vector<Advice> all;

 private:
  void add(AdviceKind kind, const Json& keys) {
    Advice advice{kind};
    for (const auto& member : keys.items()) {
      advice.set.push_back({member.key(), member.value().dump()});
    }
    if (!keys.is_null() &&
        std::ranges::none_of(all, [&](const Advice& other) { return to_json(other.set) == keys; })) {
      all.push_back(advice);
    }
  }

  const ScenarioSource& source_;
  const Scenario& scenario_;
};

bool is_about_saves(const Advice& advice) {
  return advice.set.front().key.starts_with("checkpoint");
}

struct Figures {
  Seconds step;
  /// Of the whole run, if it was simulated.
  double days = 0;
  double capital = 0;
  bool is_approximate = false;
};

/// The whole run is simulated only if `is_whole`.
RunResult result_of(Scenario scenario, bool is_whole, const Progress& progress) {
  scenario.training->tokens = is_whole ? scenario.training->tokens : std::nullopt;
  return run(scenario, {.progress = as_one_part(progress)});
}

Figures figures_in(const Json& result) {
  const Json& capital = result["capital"];
  return {Seconds{result["step"]["time_s"].get<double>()},
          result.value(Json::json_pointer("/run/days/mean"), 0.0),
          capital.value("total_usd", capital["fabric_usd"].get<double>()),
          names_an_approximation(result["simulation"])};
}

std::string caveat_of(const Scenario& changed, const std::vector<Refusal>& known) {
  for (const Refusal& refusal : refusals_of(changed)) {
    if (std::ranges::count(known, refusal.reason, &Refusal::reason) == 0) {
      return refusal.reason.substr(0, refusal.reason.find(';'));
    }
  }
  return "";
}

}  // namespace

Advices advise(const ScenarioSource& source, const PoolOptions& pool, const Progress& progress) {
  const Scenario scenario = resolve(source);
  require_one_job(scenario, "advice");
  if (!scenario.training) {
    throw InputError(
        "advice is about a training job, and the scenario has none; for others, use lockstep sweep");
  }
  const bool fits = training_memory_fit(scenario).fits;
  Proposals proposals(source, scenario);
  proposals.of_plan();
  proposals.of_job();
  proposals.of_hardware();
  if (!fits) {
    proposals.of_remedies();
  }
  const RunResult unchanged =
      result_of(scenario, std::ranges::any_of(proposals.all, is_about_saves), progress);
  const Figures before = figures_in(to_json(unchanged));
  Advices advices{
      .step = before.step, .warnings = unchanged.warnings, .is_approximate = before.is_approximate};

  const auto changed_by = [&](const Advice& advice) {
    ScenarioSource changed = source;
    std::ranges::for_each(advice.set,
                          [&](const Setting& each) { changed.set(each.key, Json::parse(each.value)); });
    return resolve(changed);
  };
  const auto simulate = [&](size_t task, const Progress& of_task) {
    const Scenario changed = changed_by(proposals.all[task]);
    if (!training_memory_fit(changed).fits) {
      throw InputError("it does not fit");
    }
    Json result = to_json(result_of(changed, is_about_saves(proposals.all[task]), of_task));
    result["caveat"] = caveat_of(changed, refusals_of(scenario));
    return result.dump();
  };
  std::vector<TaskOutcome> outcomes(proposals.all.size());
  const auto keep = [&](size_t task, TaskOutcome outcome) {
    outcomes[task] = std::move(outcome);
    return true;
  };
  run_in_children(outcomes.size(), simulate, keep, pool, progress);

  for (size_t task = 0; task < outcomes.size(); ++task) {
    Advice& advice = proposals.all[task];
    if (outcomes[task].ending == TaskOutcome::Ending::Done) {
      const Json result = Json::parse(outcomes[task].text);
      const Figures after = figures_in(result);
      advice.step = after.step;
      advice.gain = (is_about_saves(advice) ? before.days / after.days : before.step / after.step) - 1;
      advice.capital = after.capital - before.capital;
      advice.caveat = result["caveat"];
      advice.is_approximate = after.is_approximate;
      (advice.gain >= least_gain || !fits ? advices.helpful : advices.useless).push_back(advice);
    } else if (outcomes[task].ending != TaskOutcome::Ending::Refused) {
      advices.warnings.push_back(
          fmt::format("{} was not tried: {}", to_json(advice.set).dump(), status_of(outcomes[task])));
    }
  }
  for (std::vector<Advice>* list : {&advices.helpful, &advices.useless}) {
    std::ranges::stable_sort(*list, std::greater{}, &Advice::gain);
  }
  return advices;
}

Json to_json(const Advices& advices) {
  const auto as_list = [](const std::vector<Advice>& all) {
    Json list = Json::array();
    for (const Advice& advice : all) {
      list.push_back({{"kind", name_of(advice.kind)},
                      {"set", to_json(advice.set)},
                      {"step_s", advice.step.value},
                      {"gain", advice.gain},
                      {"capital_usd", advice.capital},
                      {"approximation", approximation_name(advice.is_approximate)}});
      if (!advice.caveat.empty()) {
        list.back()["caveat"] = advice.caveat;
      }
    }
    return list;
  };
  return {{"format_version", format_version},
          {"step_s", advices.step.value},
          {"approximation", approximation_name(advices.is_approximate)},
          {"advice", as_list(advices.helpful)},
          {"no_gain", as_list(advices.useless)},
          {"warnings", advices.warnings}};
}

}  // namespace lockstep::analysis
