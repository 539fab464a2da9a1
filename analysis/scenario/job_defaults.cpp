#include "analysis/scenario/job_defaults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/input/presets.hpp"

namespace lockstep::analysis {
namespace {

/// The scenario's keys, at or under `section`, that every training job replaces with its own.
std::vector<std::string> replaced_keys(const std::vector<JobSpec>& jobs, const std::string& section,
                                       std::optional<Verbatim> JobSpec::*member, const Json& given,
                                       const Json& usual) {
  std::vector<Json> own;
  for (const JobSpec& job : jobs) {
    if (trains(job)) {
      own.push_back(job.*member ? Json::parse((job.*member)->json) : Json::object());
    }
  }
  std::vector<std::string> keys;
  for (const auto& item : given.items()) {
    const auto replaces = [&](const Json& each) {
      return !each.is_object() || find_member(each, item.key()) != nullptr;
    };
    if (item.value() != usual.value(item.key(), Json()) && std::ranges::all_of(own, replaces)) {
      keys.push_back(given.is_object() ? section + "." + item.key() : section);
    }
  }
  return keys;
}

/// A saved result states the scenario's profile as well as each job's, so only the values can tell.
bool is_software_untaken(const Scenario& machine) {
  const auto keys_of = [](const platforms::Software& software) {
    Json keys;
    write_keys(software, keys);
    return keys;
  };
  const Json given = keys_of(machine.software);
  const auto takes_it = [&](const JobSpec& job) { return keys_of(job.scenario->software) == given; };
  return std::ranges::none_of(*machine.jobs, takes_it) &&
         given !=
             keys_of(read_preset<platforms::Software>(platforms::resources(), "software", "megatron-core"));
}

}  // namespace

ScenarioSource without_job_defaults(ScenarioSource source) {
  for (const char* key :
       {"model", "plan", "training", "cluster.placement", "cluster.nodelist", "cluster.segment_gpus"}) {
    if (source.has(key)) {
      source.set(key, nullptr);
    }
  }
  return source;
}

Warnings untaken_defaults(const Scenario& machine, const ScenarioSource& source) {
  const std::vector<JobSpec>& jobs = *machine.jobs;
  const bool any_trains = std::ranges::any_of(jobs, trains);
  const auto each_job = [&](auto holds) { return std::ranges::all_of(jobs, holds); };
  constexpr const char* overridden = "it is only a default for the jobs, and no job takes it";
  Warnings warnings;
  const auto warn_if = [&](bool applies, const std::string& key, const char* reason) {
    if (applies) {
      warnings.push_back(fmt::format("{} has no effect: {}", key, reason));
    }
  };
  const auto warn_if_given = [&](bool applies, const char* key) {
    warn_if(applies && source.has(key), key, overridden);
  };
  warn_if_given(each_job([](const JobSpec& job) { return job.model || !trains(job); }), "model");
  const Json usual = to_json(machine);
  for (const auto& [section, member] :
       {std::pair{"plan", &JobSpec::plan}, {"training", &JobSpec::training}}) {
    if (source.has(section)) {
      for (const std::string& key :
           replaced_keys(jobs, section, member, *find_member(source.document(), section),
                         usual.value(section, Json::object()))) {
        warn_if(true, key, overridden);
      }
    }
  }
  warn_if_given(is_software_untaken(machine), "software");
  const bool choose_nodes = each_job([](const JobSpec& job) { return job.placement || job.nodelist; });
  const Json* placement = find_member(*find_member(source.document(), "cluster"), "placement");
  warn_if_given(choose_nodes && placement != nullptr && *placement != usual["cluster"]["placement"],
                "cluster.placement");
  warn_if_given(choose_nodes, "cluster.nodelist");
  warn_if_given(each_job([](const JobSpec& job) { return job.segment_gpus.has_value(); }),
                "cluster.segment_gpus");
  for (const char* key : {"failures", "checkpoint", "deadline"}) {
    warn_if(!any_trains && source.has(key), key, "no job trains a model");
  }
  warn_if(!any_trains && machine.trials != defaults<Scenario>().trials, "trials", "no job trains a model");
  return warnings;
}

}  // namespace lockstep::analysis
