#include "analysis/search/screening.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/exports/framework_rules.hpp"
#include "analysis/scenario/price.hpp"
#include "analysis/search/plan_space.hpp"
#include "analysis/step/memory_fit.hpp"
#include "analysis/sweep/results_table.hpp"
#include "common/input/files.hpp"
#include "common/random.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

constexpr size_t most_plans = 1'000'000;

/// Throws the InputError of a plan that cannot run.
void check_plan(Candidate& candidate, Scenario& scenario, const SearchOptions& options) {
  Problems problems;
  Warnings warnings;
  if (options.fills_machine) {
    candidate.size = largest_job(scenario, candidate.plan);
    if (!candidate.size) {
      throw InputError(
          "training.global_batch: no number of replicas that the machine holds can share a batch near it");
    }
    resize(scenario, candidate.size);
  }
  check_precision(scenario.cluster.gpu, scenario.training->precision, "training.precision", problems);
  resolve(candidate.plan, *scenario.model, scenario.cluster.gpus, problems, warnings);
  problems.throw_if_any();
  check(*scenario.training, *scenario.model, candidate.plan, problems, warnings);
  problems.throw_if_any();
  scenario.plan = candidate.plan;
  if (const std::vector<Refusal> refusals = refusals_of(scenario);
      candidate.is_launchable && !refusals.empty()) {
    throw InputError(refusals.front().key + ": " + refusals.front().reason);
  }
}

/// If the user's own keys leave the framework no plan, its rules are set aside.
std::vector<Candidate> screen_point(const Sweep& sweep, size_t point, const SearchOptions& options,
                                    const Progress& progress) {
  const ScenarioSource source = sweep.source_at(point);
  const Scenario scenario = open_scenario(source, options.objective);
  const std::vector<workloads::Plan> plans =
      options.fills_machine ? plans_of_any_size(scenario, source) : candidate_plans(scenario, source);
  std::vector<Candidate> screened;
  for (const bool is_launchable : {true, false}) {
    screened.clear();
    for (const workloads::Plan& plan : plans) {
      progress(static_cast<double>(&plan - plans.data()) / static_cast<double>(plans.size()));
      // Plans come in the order of their recomputation, and more than fits only costs time.
      if (options.fills_machine && !screened.empty() && screened.back().verdict == Verdict::Outrun &&
          plan.recompute > screened.back().plan.recompute) {
        continue;
      }
      screen(screened.emplace_back(Candidate{.point = point, .plan = plan, .is_launchable = is_launchable}),
             scenario, options);
    }
    if (std::ranges::count(screened, Verdict::Illegal, &Candidate::verdict) < std::ssize(screened)) {
      break;
    }
  }
  return screened;
}

}  // namespace

Scenario open_scenario(const ScenarioSource& source, Objective objective) {
  Scenario scenario = resolve(source, Needs::Cluster);
  require_one_job(scenario, "a search");
  if (!scenario.model || !scenario.training || scenario.inference) {
    throw InputError(
        "a search needs \"model\", and either \"training\" or an \"inference\" with a load and targets; for "
        "a fixed batch or a collective, use lockstep sweep");
  }
  if (objective == Objective::Cost && !price_per_gpu_hour(scenario.cluster)) {
    throw InputError("cluster.price_per_gpu_hour: missing; ranking by cost needs a price");
  }
  scenario.plan.dtensor =
      scenario.plan.dtensor.value_or(scenario.software.framework == platforms::Framework::Pytorch);
  return scenario;
}

ScenarioSource source_of(const Sweep& sweep, const Candidate& candidate) {
  ScenarioSource source = sweep.source_at(candidate.point);
  for (const Setting& setting : searched_settings(candidate.plan)) {
    source.set(setting.key, Json::parse(setting.value));
  }
  if (candidate.size) {
    source.set("cluster.gpus", candidate.size->gpus);
    source.set("training.global_batch", candidate.size->global_batch);
  }
  return source;
}

void resize(Scenario& scenario, const std::optional<JobSize>& size) {
  if (size) {
    scenario.cluster.gpus = size->gpus;
    scenario.training->global_batch = size->global_batch;
  }
}

Score score_of_step(const Scenario& scenario, Seconds step) {
  const double hours = step / hour * Score::tokens / scenario.training->tokens_per_step();
  const std::optional<double> price = price_per_gpu_hour(scenario.cluster);
  return {hours, price ? std::optional(hours * scenario.cluster.gpus * *price) : std::nullopt};
}

void reject(Candidate& candidate, const TaskOutcome& outcome) {
  const bool is_illegal = outcome.ending == TaskOutcome::Ending::Refused;
  candidate.verdict = is_illegal ? Verdict::Illegal : Verdict::Unfinished;
  candidate.status = status_of(outcome);
}

void screen(Candidate& candidate, Scenario open, const SearchOptions& options) {
  try {
    check_plan(candidate, open, options);
  } catch (const InputError& error) {
    reject(candidate, {TaskOutcome::Ending::Refused, error.what()});
    return;
  }
  if (const MemoryFit memory = training_memory_fit(open); !memory.has_room()) {
    candidate.verdict = Verdict::TooLarge;
    candidate.status =
        fmt::format("does not fit: needs {} of {}{}", pretty(memory.reserved), pretty(memory.capacity),
                    memory.fits ? ", which leaves too little to spare" : "");
  }
}

std::vector<Candidate> screen_plans(const Sweep& sweep, const SearchOptions& options,
                                    const Progress& progress) {
  std::vector<Candidate> candidates;
  for (size_t point = 0; point < sweep.size(); ++point) {
    Problems problems;
    problems.attempt([&] {
      const Progress within_sweep = nth_portion_of(progress, point, sweep.size());
      std::ranges::move(screen_point(sweep, point, options, within_sweep), std::back_inserter(candidates));
    });
    if (candidates.size() > most_plans) {
      problems.add("",
                   fmt::format("more than the {} plans that a search may have; vary less, or fix some plan "
                               "keys with --set",
                               with_commas(most_plans)));
    }
    problems.throw_if_any(sweep.base.name());
  }
  if (std::ranges::count(candidates, Verdict::Illegal, &Candidate::verdict) == std::ssize(candidates)) {
    throw InputError(fmt::format("{}: no plan is legal with the keys that are fixed. The first is {}",
                                 sweep.base.name(), candidates.front().status));
  }
  return candidates;
}

std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective, const Progress& progress) {
  return screen_plans(sweep, SearchOptions{objective}, progress);
}

std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective) {
  return screen_plans(sweep, objective, [](double) {});
}

std::string remembered(const SearchOptions& options, const std::string& inputs,
                       const std::function<std::string()>& work) {
  if (options.memory_folder.empty()) {
    return work();
  }
  const std::string file = fmt::format("{}/{:016x}.json", options.memory_folder, hash_text(inputs));
  if (std::error_code absent; std::filesystem::exists(file, absent)) {
    if (std::string saved = read_bytes(file); Json::accept(saved)) {
      return saved;
    }
  }
  std::string text = work();
  write_file(file, text);
  return text;
}

}  // namespace lockstep::analysis
