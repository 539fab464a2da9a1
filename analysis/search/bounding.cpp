#include "analysis/search/bounding.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/search/plan_space.hpp"
#include "analysis/search/step_bound.hpp"
#include "analysis/step/step.hpp"
#include "analysis/sweep/fingerprint.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {
namespace {

/// Plans of one point that are bounded in one process, which shares their machines.
using Batch = std::vector<Candidate*>;

std::vector<Batch> batches_of(const std::vector<Candidate*>& plans) {
  constexpr size_t largest = 128;
  std::vector<Batch> batches;
  for (Candidate* plan : plans) {
    if (batches.empty() || batches.back().size() == largest || batches.back().front()->point != plan->point) {
      batches.emplace_back();
    }
    batches.back().push_back(plan);
  }
  return batches;
}

/// The same for plans that differ only in ZeRO.
std::string family_of(workloads::Plan plan) {
  plan.zero = 0;
  return name_of_plan(plan);
}

std::vector<double> rough_bounds(const Sweep& sweep, const Batch& batch, Scenario scenario) {
  // Jobs of one size that keep the same runs of ranks whole are placed alike.
  std::map<std::pair<int, std::vector<int>>, sim::Machine> machines;
  // ZeRO's traffic is not in the rough bound, and its higher stages only spare kernels some work. So the
  // highest stands for all. It comes last, since a family shares its kernels' bound and the sort is stable.
  std::map<std::string, double> bound_of_family;
  std::vector<double> seconds(batch.size());
  for (size_t index = seconds.size(); index-- > 0;) {
    Candidate candidate = *batch[index];
    const auto [family, is_new] = bound_of_family.try_emplace(family_of(candidate.plan));
    if (is_new) {
      // Nor is any other traffic between replicas, so the fewest will do.
      if (candidate.size) {
        candidate.size = smallest_job_like(candidate.plan, *candidate.size);
        candidate.plan.dp = candidate.size->gpus / (candidate.plan.ranks() / *candidate.plan.dp);
      }
      resize(scenario, candidate.size);
      scenario.plan = candidate.plan;
      const int gpus = scenario.cluster.gpus;
      const std::pair placing(gpus, runs_at_risk(scenario.cluster, runs_to_keep_whole(scenario.plan, gpus)));
      if (!machines.contains(placing)) {
        machines.emplace(placing, machine_of(resolve(source_of(sweep, candidate))));
      }
      family->second = step_time_bound(scenario, machines.at(placing), Detail::Rough).value;
    }
    seconds[index] = family->second;
  }
  return seconds;
}

std::vector<double> kernel_bounds(const Sweep& /*sweep*/, const Batch& batch, Scenario scenario) {
  std::vector<double> seconds;
  for (const Candidate* candidate : batch) {
    scenario.plan = candidate->plan;
    // A plan that cannot be traced keeps a bound of zero.
    Problems().attempt([&, &least = seconds.emplace_back()] { least = kernel_time_bound(scenario).value; });
  }
  return seconds;
}

struct Bounder {
  /// Keeps the remembered bounds of each kind apart.
  const char* name;
  std::vector<double> (*seconds)(const Sweep&, const Batch&, Scenario);
};

void bound_in_batches(const Bounder& bounder, const Sweep& sweep, const std::vector<Candidate*>& open,
                      const SearchOptions& options, const BoundingProgress& progress) {
  const std::vector<Batch> batches = batches_of(open);
  const auto scenario_for = [&](const Batch& batch) {
    return open_scenario(sweep.source_at(batch.front()->point), options.objective);
  };
  const auto bound = [&](size_t task) {
    const Scenario scenario = scenario_for(batches[task]);
    std::string inputs = options.memory_folder.empty() ? "" : bounder.name + fingerprint(scenario);
    std::ranges::for_each(batches[task], [&](const Candidate* each) { inputs += name_of_plan(each->plan); });
    return remembered(options, inputs,
                      [&] { return Json(bounder.seconds(sweep, batches[task], scenario)).dump(); });
  };
  double done = 0;
  const auto keep = [&](size_t task, const TaskOutcome& outcome) {
    const Batch& batch = batches[task];
    Scenario scenario = scenario_for(batch);
    // Zero is a safe bound too: such plans get simulated, and their own problems then show.
    const bool is_known = outcome.ending == TaskOutcome::Ending::Done;
    const auto seconds =
        is_known ? Json::parse(outcome.text).get<std::vector<double>>() : std::vector(batch.size(), 0.0);
    for (size_t index = 0; index < batch.size(); ++index) {
      resize(scenario, batch[index]->size);
      batch[index]->bound = score_of_step(scenario, Seconds{seconds[index]});
    }
    return progress(++done / static_cast<double>(batches.size()));
  };
  run_in_children(batches.size(), bound, keep, options.pool);
}

}  // namespace

void bound_by_kernels(const Sweep& sweep, const std::vector<Candidate*>& open, const SearchOptions& options,
                      const BoundingProgress& progress) {
  std::map<std::string, const Candidate*> first_with_kernels;
  std::vector<Candidate*> distinct;
  std::vector<const Candidate*> stand_ins;
  for (Candidate* plan : open) {
    const auto [first, is_new] =
        first_with_kernels.try_emplace(name_of_plan(without_pipeline(plan->plan)), plan);
    stand_ins.push_back(first->second);
    if (is_new) {
      distinct.push_back(plan);
    }
  }
  bound_in_batches({"kernels", kernel_bounds}, sweep, distinct, options, progress);
  for (size_t index = 0; index < open.size(); ++index) {
    open[index]->bound = stand_ins[index]->bound;
  }
}

void bound_roughly(const Sweep& sweep, const std::vector<Candidate*>& open, const SearchOptions& options,
                   const BoundingProgress& progress) {
  bound_in_batches({"rough", rough_bounds}, sweep, open, options, progress);
}

}  // namespace lockstep::analysis
