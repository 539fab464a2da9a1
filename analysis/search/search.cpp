#include "analysis/search/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/run.hpp"
#include "analysis/scenario/price.hpp"
#include "analysis/search/plan_space.hpp"
#include "analysis/search/step_bound.hpp"
#include "analysis/sweep/results_table.hpp"
#include "common/text.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {
namespace {

constexpr double scored_tokens = 1e9;
constexpr size_t most_plans = 1'000'000;

Score score_of_step(const Scenario& scenario, Seconds step) {
  const double hours = step / hour * scored_tokens / scenario.training->tokens_per_step();
  const std::optional<double> price = price_per_gpu_hour(scenario.cluster);
  return {hours, price ? std::optional(hours * scenario.cluster.gpus * *price) : std::nullopt};
}

Score score_of_result(const Scenario& scenario, const Json& result) {
  if (!scenario.training->tokens) {
    return score_of_step(scenario, Seconds{result.at("step").at("time_s").get<double>()});
  }
  const Json& run = result.at("run");
  const double share = scored_tokens / *scenario.training->tokens;
  Score score{run.at("days").at("mean").get<double>() * (day / hour) * share, std::nullopt};
  if (run.contains("cost_usd")) {
    score.usd = run.at("cost_usd").get<double>() * share;
  }
  return score;
}

/// With the plan as the user gave it, which need not be legal yet.
Scenario open_scenario(const ScenarioSource& source, Objective objective) {
  Scenario scenario = resolve(source, Needs::Cluster);
  if (!scenario.model || !scenario.training || scenario.inference) {
    throw InputError(
        "a search ranks training plans, so it needs \"model\" and \"training\"; for inference or a "
        "collective, use lockstep sweep");
  }
  if (objective == Objective::Cost && !price_per_gpu_hour(scenario.cluster)) {
    throw InputError("cluster.price_per_gpu_hour: missing; ranking by cost needs a price");
  }
  return scenario;
}

Scenario scenario_of(const Sweep& sweep, const Candidate& candidate) {
  ScenarioSource source = sweep.source_at(candidate.point);
  for (const Setting& setting : searched_settings(candidate.plan)) {
    source.set(setting.key, Json::parse(setting.value));
  }
  return resolve(source);
}

void reject(Candidate& candidate, const TaskOutcome& outcome) {
  const bool is_illegal = outcome.ending == TaskOutcome::Ending::Refused;
  candidate.verdict = is_illegal ? Verdict::Illegal : Verdict::Unfinished;
  candidate.status = status_of(outcome);
}

void screen(Candidate& candidate, const Scenario& scenario) {
  try {
    Problems problems;
    Warnings warnings;
    check_precision(scenario.cluster.gpu, scenario.training->precision, "training.precision", problems);
    resolve(candidate.plan, *scenario.model, scenario.cluster.gpus, problems, warnings);
    problems.throw_if_any();
    check(*scenario.training, *scenario.model, candidate.plan, problems, warnings);
    problems.throw_if_any();
  } catch (const InputError& error) {
    reject(candidate, {TaskOutcome::Ending::Refused, error.what()});
    return;
  }
  const MemoryFit memory = training_memory_fit(scenario, candidate.plan);
  if (!memory.fits) {
    candidate.verdict = Verdict::TooLarge;
    candidate.status =
        fmt::format("does not fit: needs {} of {}", pretty(memory.reserved), pretty(memory.capacity));
  }
}

/// Plans of one point that are bounded in one process, which shares their machines.
using Batch = std::vector<Candidate*>;

std::vector<Batch> batches_of(const std::vector<Candidate*>& plans) {
  constexpr size_t largest = 1024;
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
  std::string family;
  for (const Setting& setting : searched_settings(plan)) {
    family += setting.value + " ";
  }
  return family;
}

void bound_roughly(const Sweep& sweep, const std::vector<Candidate*>& open, const SearchOptions& options,
                   const Progress& progress) {
  const std::vector<Batch> batches = batches_of(open);
  const auto scenario_for = [&](const Batch& batch) {
    return open_scenario(sweep.source_at(batch.front()->point), options.objective);
  };
  const auto bound = [&](size_t task) {
    Scenario scenario = scenario_for(batches[task]);
    // Plans that keep the same runs of ranks whole are placed alike.
    std::map<std::vector<int>, sim::Machine> machines;
    // ZeRO's traffic is not in the rough bound, and its higher stages only spare kernels some work. So the
    // highest, which comes last, stands for all.
    std::map<std::string, double> bound_of_family;
    std::vector<double> seconds(batches[task].size());
    for (size_t index = seconds.size(); index-- > 0;) {
      const Candidate& candidate = *batches[task][index];
      const auto [family, is_new] = bound_of_family.try_emplace(family_of(candidate.plan));
      if (is_new) {
        scenario.plan = candidate.plan;
        const std::vector<int> runs =
            runs_at_risk(scenario.cluster, runs_to_keep_whole(scenario.plan, scenario.cluster.gpus));
        if (!machines.contains(runs)) {
          machines.emplace(runs, machine_of(scenario_of(sweep, candidate)));
        }
        family->second = step_time_bound(scenario, machines.at(runs), Detail::Rough).value;
      }
      seconds[index] = family->second;
    }
    return Json(seconds).dump();
  };
  double done = 0;
  const auto keep = [&](size_t task, const TaskOutcome& outcome) {
    const Batch& batch = batches[task];
    const Scenario scenario = scenario_for(batch);
    // Zero is a safe bound too: such plans get simulated, and their own problems then show.
    const bool is_known = outcome.ending == TaskOutcome::Ending::Done;
    const auto seconds =
        is_known ? Json::parse(outcome.text).get<std::vector<double>>() : std::vector(batch.size(), 0.0);
    for (size_t index = 0; index < batch.size(); ++index) {
      batch[index]->bound = score_of_step(scenario, Seconds{seconds[index]});
    }
    progress(++done / static_cast<double>(batches.size()));
    return true;
  };
  run_in_children(batches.size(), bound, keep, options.pool);
}

/// The scores so far, and from them the score that a plan has to beat: that of the last leader, or that of
/// the best at its own point.
class Leaders {
 public:
  explicit Leaders(const SearchOptions& options) : options_(options) {}

  void begin_point() { best_here_ = std::numeric_limits<double>::infinity(); }

  void add(const Score& score) {
    best_here_ = std::min(best_here_, score.by(options_.objective));
    scores_.insert(score.by(options_.objective));
    if (scores_.size() > options_.top) {
      scores_.erase(std::prev(scores_.end()));
    }
  }

  bool can_be_joined_at(const Score& bound) const {
    return options_.exhaustive || scores_.size() < options_.top ||
           bound.by(options_.objective) <= std::max(*scores_.rbegin(), best_here_);
  }

 private:
  const SearchOptions& options_;
  std::multiset<double> scores_;
  double best_here_ = 0;
};

void judge(Candidate& candidate, const Sweep& sweep, TaskOutcome outcome, Leaders& leaders) {
  if (outcome.ending != TaskOutcome::Ending::Done) {
    reject(candidate, outcome);
    return;
  }
  candidate.verdict = Verdict::Ranked;
  candidate.status = status_ok;
  candidate.score = score_of_result(scenario_of(sweep, candidate), Json::parse(outcome.text));
  candidate.result = std::move(outcome.text);
  leaders.add(*candidate.score);
}

/// `open` are one point's plans, in the order of their rough bounds. Plans are judged in that order too, and
/// what a child did ahead of its turn is dropped if it proves needless, so that the number of jobs changes
/// nothing.
void examine_plans(const Sweep& sweep, const std::vector<Candidate*>& open, Leaders& leaders,
                   const PoolOptions& pool, const Progress& progress) {
  leaders.begin_point();
  const auto is_in_the_running = [&](const Candidate* plan) {
    return leaders.can_be_joined_at(*plan->bound);
  };
  const auto work = [&](size_t task) { return to_json(run(scenario_of(sweep, *open[task]))).dump(); };
  std::map<size_t, TaskOutcome> early;
  size_t next = 0;
  const auto keep = [&](size_t task, TaskOutcome arrived) {
    early.emplace(task, std::move(arrived));
    for (; early.contains(next) && is_in_the_running(open[next]); early.erase(next++)) {
      judge(*open[next], sweep, std::move(early.at(next)), leaders);
    }
    const size_t needed =
        std::partition_point(open.begin() + next, open.end(), is_in_the_running) - open.begin();
    progress(static_cast<double>(next) / static_cast<double>(needed));
    return next < needed;
  };
  run_in_children(open.size(), work, keep, pool);
}

}  // namespace

std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective, const Progress& progress) {
  std::vector<Candidate> candidates;
  for (size_t point = 0; point < sweep.size(); ++point) {
    Problems problems;
    problems.attempt([&] {
      const ScenarioSource source = sweep.source_at(point);
      const Scenario scenario = open_scenario(source, objective);
      const std::vector<workloads::Plan> plans = candidate_plans(scenario, source);
      for (size_t index = 0; index < plans.size(); ++index) {
        candidates.push_back({point, plans[index]});
        screen(candidates.back(), scenario);
        const double within_point = static_cast<double>(index) / static_cast<double>(plans.size());
        progress((static_cast<double>(point) + within_point) / static_cast<double>(sweep.size()));
      }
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

std::vector<Candidate> screen_plans(const Sweep& sweep, Objective objective) {
  return screen_plans(sweep, objective, [](double) {});
}

void rank_plans(const Sweep& sweep, std::vector<Candidate>& candidates, const SearchOptions& options,
                const Progress& progress) {
  std::vector<Candidate*> open;
  for (Candidate& candidate : candidates) {
    if (candidate.verdict == Verdict::Outrun) {
      candidate.status = "cannot win: its lower bound is above the leaders' scores";
      open.push_back(&candidate);
    }
  }
  // About what the rough bounds take of a search's time.
  constexpr double bounding = 0.3;
  bound_roughly(sweep, open, options, [&](double done) { progress(bounding * done); });
  std::ranges::stable_sort(open, {},
                           [&](const Candidate* plan) { return plan->bound->by(options.objective); });
  std::map<size_t, std::vector<Candidate*>> open_at_point;
  for (Candidate* plan : open) {
    open_at_point[plan->point].push_back(plan);
  }
  Leaders leaders(options);
  double points_done = 0;
  for (const auto& [point, plans] : open_at_point) {
    examine_plans(sweep, plans, leaders, options.pool, [&](double done) {
      progress(bounding + (1 - bounding) * (points_done + done) / static_cast<double>(open_at_point.size()));
    });
    ++points_done;
  }

  std::ranges::stable_sort(candidates, {}, [&](const Candidate& candidate) {
    const std::optional<Score>& known = candidate.score ? candidate.score : candidate.bound;
    return std::tuple(candidate.verdict, known ? known->by(options.objective) : 0);
  });
}

}  // namespace lockstep::analysis
