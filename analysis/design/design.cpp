#include "analysis/design/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/design/buying.hpp"
#include "analysis/exports/framework_rules.hpp"
#include "analysis/run.hpp"
#include "analysis/search/plan_space.hpp"
#include "analysis/search/screening.hpp"
#include "analysis/sweep/fingerprint.hpp"
#include "common/input/presets.hpp"
#include "common/pace.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

/// A saved scenario has the section even if all is well.
bool has_degraded_parts(const ScenarioSource& source) {
  const Json* degraded = find_member(source.document(), "degraded");
  return degraded != nullptr && std::any_of(degraded->begin(), degraded->end(),
                                            [](const Json& part) { return !part.empty() && part != 0; });
}

/// Designs differ by more than the plans that so short a search may miss.
constexpr size_t most_simulated_in_a_round = 10;
/// Of the machine. A job that uses less draws a warning.
constexpr double least_used = 0.85;
/// Of a run whose scenario has failures and no length.
constexpr Seconds usual_run = 30 * day;

struct Job {
  std::string name;
  double weight = 1;
  /// On a single GPU, since the machine is yet to be bought.
  ScenarioSource source;
};

std::vector<Job> jobs_at(const Sweep& sweep, size_t point) {
  std::vector<Job> jobs;
  if (sweep.base.has("training") || sweep.purchase.workloads.empty()) {
    jobs.push_back({"main", 1, sweep.source_at(point)});
  }
  for (const Workload& workload : sweep.purchase.workloads) {
    Sweep mixed = sweep;
    const Json job = Json::parse(workload.job);
    for (const std::string& section : job_sections) {
      if (job.contains(section) || section != "software") {
        mixed.base.set(section, job.value(section, Json()));
      }
    }
    jobs.push_back({workload.name, workload.weight, mixed.source_at(point)});
  }
  for (Job& job : jobs) {
    if (has_degraded_parts(job.source)) {
      throw InputError(
          "degraded: a design is of a new machine, whose parts have no names yet; set degraded=null");
    }
    if (job.source.has("cluster.sites") || job.source.has("jobs")) {
      throw InputError(
          "a design is one site for one job at a time; remove cluster.sites and jobs, or use lockstep sweep");
    }
    job.source.set("cluster.gpus", 1);
    job.source.set("cluster.installed_gpus", nullptr);
    job.source.set("plan.dp", nullptr);
  }
  return jobs;
}

struct BestRun {
  RunResult result;
  /// Of this replay, or of any by which its plan was chosen.
  bool is_approximate = false;
};

/// Plans are ranked by their steps, and only the best is followed through its failures.
BestRun best_run(const Job& job, int installed, const Progress& progress) {
  Sweep alone{job.source};
  alone.base.set("cluster.installed_gpus", installed);
  Sweep one_step = alone;
  one_step.base.set("training.tokens", nullptr);
  const SearchOptions options{
      .pool = {.jobs = 1}, .fills_machine = true, .most_in_a_round = most_simulated_in_a_round};
  // About what the search takes of the time.
  constexpr double of_search = 0.9;
  std::vector<Candidate> plans = screen_plans(one_step, options, [](double /*done*/) {});
  rank_plans(one_step, plans, options, portion_of(progress, 0, of_search));
  if (plans.front().verdict != Verdict::Ranked) {
    throw InputError(fmt::format("no plan of {} works on the {} GPUs that it buys; the nearest {}",
                                 quote(job.name), with_commas(installed), plans.front().status));
  }
  ScenarioSource best = source_of(alone, plans.front());
  if (best.has("failures") && !best.has("training.tokens")) {
    best.set("training.tokens", std::round(Score::tokens * (usual_run / hour) / plans.front().score->hours));
  }
  RunResult result =
      run(resolve(best), {.progress = as_one_part(portion_of(progress, of_search, 1 - of_search))});
  // The user did not set this key.
  std::erase_if(result.warnings, [](const std::string& warning) {
    return warning.starts_with("cluster.installed_gpus has no effect");
  });
  if (const int gpus = result.scenario.cluster.gpus; gpus < least_used * installed) {
    result.warnings.push_back(
        fmt::format("the best plan uses only {} of the {} GPUs; a larger training.global_batch may use more",
                    with_commas(gpus), with_commas(installed)));
  }
  const auto was_approximated = [](const Candidate& plan) {
    return plan.verdict == Verdict::Ranked && names_an_approximation(Json::parse(plan.result)["simulation"]);
  };
  const bool is_approximate = result.step->approximate || std::ranges::any_of(plans, was_approximated);
  return {std::move(result), is_approximate};
}

double useful_tokens_per_s(const RunResult& result) {
  return result.throughput->tokens_per_s * (result.whole_run ? result.whole_run->goodput() : 1);
}

Json simulate_design(const Sweep& sweep, size_t point, const Progress& progress) {
  const std::vector<Job> jobs = jobs_at(sweep, point);
  Warnings warnings;
  const auto [installed, capital] = largest_machine(jobs.front().source, sweep.purchase, warnings);
  Json workloads;
  Json scenarios;
  int most_gpus = 0;
  double weights = 0;
  double seconds = 0;
  for (const Job& job : jobs) {
    const auto [result, is_approximate] =
        best_run(job, installed, nth_portion_of(progress, scenarios.size(), jobs.size()));
    const Scenario& scenario = result.scenario;
    workloads[job.name] = {{"tokens_per_s", useful_tokens_per_s(result)},
                           {"gpus", scenario.cluster.gpus},
                           {"global_batch", scenario.training->global_batch},
                           {"plan", describe_choices(scenario.plan)},
                           {"step_s", result.step->time.value},
                           {"mfu", result.throughput->mfu},
                           {"goodput", result.whole_run ? result.whole_run->goodput() : 1},
                           {"approximation", approximation_name(is_approximate)}};
    scenarios.push_back(to_json(scenario));
    most_gpus = std::max(most_gpus, scenario.cluster.gpus);
    weights += job.weight;
    seconds += job.weight / useful_tokens_per_s(result);
    for (const std::string& warning : warnings_with_refusals(scenario, result.warnings)) {
      warnings.push_back(jobs.size() > 1 ? job.name + ": " + warning : warning);
    }
  }
  if (!sweep.purchase.workloads.empty() && !sweep.base.has("training") && sweep.base.has("plan")) {
    warnings.emplace_back(
        "the first scenario has no training job, so its plan has no effect; give each workload its own");
  }
  if (!jobs.front().source.has("failures")) {
    warnings.emplace_back(
        "the first scenario has no failures, so the score counts none; try --set failures=llama3");
  }
  return {{"format_version", format_version},
          {"scenario", scenarios.front()},
          {"cluster", {{"gpus", most_gpus}, {"installed_gpus", installed}}},
          {"score", {{"tokens_per_s", weights / seconds}}},
          {"capital", to_json(capital)},
          {"workloads", workloads},
          {"scenarios", scenarios},
          {"warnings", warnings}};
}

}  // namespace

void check_designs(const Sweep& sweep) {
  if (!sweep.purchase.budget_usd) {
    throw InputError("--budget is missing; give the dollars to spend, as in --budget 600M");
  }
  for (const std::string& key : sweep.varied_keys()) {
    if (same_name(key, "cluster.gpus") || same_name(key, "cluster.installed_gpus") ||
        same_name(key, "plan.dp")) {
      throw InputError(fmt::format("{} follows from the budget, so it cannot be varied", key));
    }
  }
  // A mistake that spoils the first and the last design is likely to spoil all.
  std::vector<std::string> refusals;
  for (const size_t point : {size_t{0}, sweep.size() - 1}) {
    try {
      std::set<std::string> names;
      for (const Job& job : jobs_at(sweep, point)) {
        open_scenario(job.source, Objective::Time);
        if (!names.insert(job.name).second) {
          throw InputError(fmt::format("two workloads are named {}; rename one", quote(job.name)));
        }
      }
      Warnings later;
      largest_machine(jobs_at(sweep, point).front().source, sweep.purchase, later);
    } catch (const InputError& error) {
      refusals.emplace_back(error.what());
    }
  }
  if (refusals.size() == 2 && refusals.front() == refusals.back()) {
    throw InputError(fmt::format("{}: {}", sweep.base.name(), refusals.front()));
  }
}

PointWork design_work(const Sweep& sweep) {
  const auto inputs = [&sweep](size_t point) {
    std::string all = fmt::format("{} {}", *sweep.purchase.budget_usd, sweep.purchase.power_mw.value_or(0));
    for (const Job& job : jobs_at(sweep, point)) {
      all += " " + fingerprint(resolve(job.source, Needs::Cluster));
    }
    return all;
  };
  return {inputs, [&sweep](size_t point, const Progress& progress) {
            return simulate_design(sweep, point, progress);
          }};
}

}  // namespace lockstep::analysis
