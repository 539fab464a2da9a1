// A whole run as JSON and CSV.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/whole_run/whole_run.hpp"
#include "common/input/table.hpp"
#include "common/names.hpp"

namespace lockstep::analysis {
namespace {

constexpr size_t most_histogram_bins = 24;

Json days_json(const sim::Trials& trials) {
  return {{"mean", trials.mean.wall() / day},   {"min", trials.lengths.front() / day},
          {"p5", trials.quantile(0.05) / day},  {"p50", trials.quantile(0.5) / day},
          {"p95", trials.quantile(0.95) / day}, {"max", trials.lengths.back() / day}};
}

Json histogram_json(const std::vector<Seconds>& lengths) {
  const Seconds spread = lengths.back() - lengths.front();
  const size_t bins = spread > Seconds{} ? std::min(most_histogram_bins, lengths.size()) : 1;
  const auto edge = [&](size_t bin) {
    return lengths.front() + spread * (static_cast<double>(bin) / static_cast<double>(bins));
  };
  Json json = Json::array();
  auto first = lengths.begin();
  for (size_t bin = 0; bin < bins; ++bin) {
    const auto last = bin + 1 == bins ? lengths.end() : std::lower_bound(first, lengths.end(), edge(bin + 1));
    json.push_back(
        {{"from_days", edge(bin) / day}, {"to_days", edge(bin + 1) / day}, {"trials", last - first}});
    first = last;
  }
  return json;
}

Json split_json(const sim::Tally& mean) {
  Json json;
  for (size_t part = 0; const Seconds time : mean.parts()) {
    json[sim::name_of_part(part++)] = time / day;
  }
  return json;
}

void set_if_known(Json& json, const char* name, const std::optional<Seconds>& time) {
  if (time) {
    json[name] = time->value;
  }
}

Json causes_json(const WholeRun& run) {
  Json json = Json::array();
  for (size_t cause = 0; cause < run.causes.size(); ++cause) {
    Json entry = {{"name", run.causes[cause]}, {"interruptions", run.trials.mean.failures[cause]}};
    if (cause < run.effects.size()) {
      const CauseEffect& effect = run.effects[cause];
      entry["effect"] = name_of(effect.effect);
      entry["episodes"] = run.trials.mean.episodes[cause];
      set_if_known(entry, "step_s", effect.step);
      set_if_known(entry, "evicting_pays_beyond_s", effect.evicting_pays_beyond);
    }
    json.push_back(entry);
  }
  return json;
}

void add_recovery(const RecoveryPlan& recovery, const sim::Tally& mean, Json& json) {
  json["restart_s"] = recovery.restart.value;
  json["evictions"] = mean.evictions;
  if (recovery.spares) {
    json["spares"] = *recovery.spares;
  }
  if (recovery.spares_per_domain) {
    json["spares_per_domain"] = *recovery.spares_per_domain;
  }
  if (const auto& groups = recovery.groups) {
    json["replica_groups"] = {{"restart_s", groups->planned_restart.value},
                              {"transfer_s", groups->transfer.value},
                              {"failures", mean.group_failures}};
  }
  json["lemons"] = {{"failures", mean.lemon_failures}, {"retired", mean.retired_lemons}};
}

Json checkpoint_json(const WholeRun& run) {
  const CheckpointCosts& checkpoint = run.checkpoint;
  const sim::Saving& saving = checkpoint.saving;
  Json json = {{"mode", checkpoint.mode ? name_of(*checkpoint.mode) : "none"},
               {"size_bytes", checkpoint.size.value},
               {"interval_s", saving.interval.value},
               {"write_s", saving.write.value},
               {"read_s", saving.read.value},
               {"stall_s", checkpoint.stall.value},
               {"slowdown_s", (saving.cost - checkpoint.stall).value},
               {"backlog_s", checkpoint.backlog.value},
               {"kept", checkpoint.kept},
               {"storage_usd", checkpoint.storage_usd}};
  set_if_known(json, "step_while_draining_s", checkpoint.step_while_draining);
  set_if_known(json, "young_interval_s", checkpoint.young_interval);
  set_if_known(json, "daly_interval_s", checkpoint.daly_interval);
  if (saving.fast) {
    json["fast"] = {{"interval_s", saving.fast->interval.value},
                    {"write_s", saving.fast->write.value},
                    {"read_s", saving.fast->read.value},
                    {"reloads", run.trials.mean.fast_reloads}};
  }
  return json;
}

Json curve_json(const std::vector<sim::IntervalPoint>& curve) {
  Json json = Json::array();
  for (const sim::IntervalPoint& point : curve) {
    json.push_back({{"interval_s", point.interval.value}, {"goodput", point.goodput}});
  }
  return json;
}

}  // namespace

Json to_json(const WholeRun& run) {
  const sim::Tally& mean = run.trials.mean;
  Json json = {{"tokens", run.tokens},
               {"steps", run.steps},
               {"trials", run.trials.lengths.size()},
               {"ideal_days", run.ideal / day},
               {"days", days_json(run.trials)},
               {"goodput", run.goodput()},
               {"interruptions", mean.interruptions()},
               {"planned_stops", mean.planned_stops}};
  set_if_known(json, "mtbf_s", run.mtbf);
  json["split_days"] = split_json(mean);
  if (run.recovery) {
    add_recovery(*run.recovery, mean, json);
  }
  json["spare_gpus"] = run.spare_gpus;
  json["gpu_hours"] = run.gpu_hours;
  if (run.cost_usd) {
    json["cost_usd"] = *run.cost_usd;
  }
  json["energy_mwh"] = run.energy_mwh;
  if (run.deadline) {
    json["deadline"] = {{"days", *run.deadline / day}, {"chance", run.trials.share_within(*run.deadline)}};
  }
  json["checkpoint"] = checkpoint_json(run);
  json["causes"] = causes_json(run);
  json["days_histogram"] = histogram_json(run.trials.lengths);
  json["goodput_by_interval"] = curve_json(run.goodput_by_interval);
  return json;
}

std::string events_csv(const WholeRun& run) {
  std::vector<std::string> header = {"time_days", "event", "cause", "progress", "lost_s", "gpus"};
  // The first part is the training itself.
  for (size_t part = 1; part < sim::TimeParts{}.size(); ++part) {
    header.push_back(sim::name_of_part(part) + "_days");
  }
  std::string text = csv_line(header);
  for (const sim::Event& event : run.trials.events) {
    std::vector<std::string> cells = {
        fmt::format("{:.9g}", event.time / day),       name_of(event.kind),
        event.hazard ? run.causes[*event.hazard] : "", fmt::format("{:.9g}", event.work / run.ideal),
        fmt::format("{:.6g}", event.lost.value),       std::to_string(event.gpus)};
    for (size_t part = 1; part < event.spent.size(); ++part) {
      cells.push_back(fmt::format("{:.6g}", event.spent[part] / day));
    }
    text += csv_line(cells);
  }
  return text;
}

}  // namespace lockstep::analysis
