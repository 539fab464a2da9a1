#include "analysis/search/search.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/run.hpp"
#include "analysis/search/bounding.hpp"
#include "analysis/search/plan_changes.hpp"
#include "analysis/search/plan_space.hpp"
#include "analysis/search/screening.hpp"
#include "analysis/sweep/fingerprint.hpp"
#include "analysis/sweep/results_table.hpp"
#include "common/pace.hpp"

namespace lockstep::analysis {
namespace {

using Plans = std::vector<Candidate*>;

Score score_of_result(const Scenario& scenario, const Json& result) {
  if (!scenario.training->tokens) {
    return score_of_step(scenario, Seconds{result.at("step").at("time_s").get<double>()});
  }
  const Json& run = result.at("run");
  const double share = Score::tokens / *scenario.training->tokens;
  Score score{run.at("days").at("mean").get<double>() * (day / hour) * share, std::nullopt};
  if (run.contains("cost_usd")) {
    score.usd = run.at("cost_usd").get<double>() * share;
  }
  return score;
}

/// The bound leaves out the traffic between replicas, so it flatters the plans that have most. A search that
/// can try only a few therefore takes them from every depth of pipeline and every stage of ZeRO.
Plans varied_few(Plans plans) {
  constexpr int most_alike = 3;
  std::map<std::pair<int, int>, int> taken;
  std::erase_if(plans, [&](const Candidate* each) {
    return ++taken[{each->plan.pp, each->plan.zero}] > most_alike;
  });
  return plans;
}

void mark_unreached(Candidate* plan) {
  plan->verdict = Verdict::Unreached;
  plan->status = "not reached: the search ended first";
}

class Ranking {
 public:
  Ranking(const Sweep& sweep, const SearchOptions& options) : sweep_(sweep), options_(options) {}

  /// `grid` are the point's plans that fit.
  void search_point(const Plans& grid, const Progress& progress) {
    // About what the grid takes of a point's time.
    const double of_grid = options_.most_in_a_round ? 0.3 : 0.8;
    const Progress within_grid = portion_of(progress, 0, of_grid);
    best_here_ = nullptr;
    std::ranges::for_each(grid, mark_unreached);
    if (is_late()) {
      return;
    }
    if (options_.most_in_a_round || options_.fills_machine) {
      const Plans open = bounded(bound_roughly, grid, nth_portion_of(within_grid, 0, 2));
      examine(options_.most_in_a_round ? varied_few(open) : open, nth_portion_of(within_grid, 1, 2));
    } else {
      examine_lazily(grid, within_grid);
    }

    std::set<std::string> seen;
    std::ranges::for_each(grid, [&](const Candidate* each) { seen.insert(name_of_plan(each->plan)); });
    // About every second round is the last.
    double left = 1 - of_grid;
    for (const Candidate* start = nullptr; start != best_here_; left /= 2) {
      start = best_here_;
      examine(bounded(bound_roughly, neighbours_of(*start, seen), [](double) {}),
              portion_of(progress, 1 - left, left / 2));
    }
    progress(1);
  }

  /// The plans that were tried beside the grid's.
  std::deque<Candidate> added;

 private:
  double value_of(const Score& score) const { return score.by(options_.objective); }

  bool is_late() const {
    return options_.deadline && !scores_.empty() && std::chrono::steady_clock::now() > *options_.deadline;
  }

  /// A plan has to beat the last leader, or the best at its own point.
  bool is_in_the_running(const Candidate* plan) const {
    return options_.exhaustive || scores_.size() < options_.top || best_here_ == nullptr ||
           value_of(*plan->bound) <= std::max(*scores_.rbegin(), value_of(*best_here_->score));
  }

  /// The plans are sorted by their bounds.
  size_t count_in_the_running(std::span<Candidate* const> plans) const {
    return std::ranges::partition_point(plans,
                                        [&](const Candidate* plan) { return is_in_the_running(plan); }) -
           plans.begin();
  }

  void sort_by_bound(Plans& plans) const {
    std::ranges::stable_sort(plans, {}, [&](const Candidate* plan) { return value_of(*plan->bound); });
  }

  /// Returns those that got a bound in time, the most promising first.
  Plans bounded(decltype(bound_roughly)& bound, Plans open, const Progress& progress) const {
    // Half of the time is kept for simulations.
    const auto now = std::chrono::steady_clock::now;
    const auto end =
        options_.deadline ? std::optional(now() + (*options_.deadline - now()) / 2) : std::nullopt;
    bound(sweep_, open, options_, [&](double done) {
      progress(done);
      return !end || now() < *end;
    });
    std::erase_if(open, [](const Candidate* plan) { return !plan->bound; });
    sort_by_bound(open);
    return open;
  }

  /// Most plans lose by their kernels alone. So bounds are sharpened only as their turn comes, and the plans
  /// are still simulated in the order that they would have if all were.
  void examine_lazily(const Plans& grid, const Progress& progress) {
    constexpr size_t sharpened_at_once = 512;
    // About what the kernels' bounds take of the time.
    constexpr double of_kernels = 0.1;
    const Plans blunt = bounded(bound_by_kernels, grid, portion_of(progress, 0, of_kernels));
    auto next = blunt.begin();
    Plans sharp;
    const auto report = [&](double /*done*/) {
      progress(of_kernels + (1 - of_kernels) * share_examined({blunt.begin(), next}, {next, blunt.end()}));
    };
    for (bool is_last = false; !is_last && !is_late();) {
      const size_t left = count_in_the_running({next, blunt.end()});
      const Plans batch(next, next + static_cast<std::ptrdiff_t>(std::min(left, sharpened_at_once)));
      bound_roughly(sweep_, batch, options_, [&](double /*done*/) { return !is_late(); });
      sharp.insert(sharp.end(), batch.begin(), batch.end());
      sort_by_bound(sharp);
      next += std::ssize(batch);
      is_last = batch.size() == left;

      // A search with a time limit does not wait until it is sure of the order.
      const bool is_hurried = options_.deadline && scores_.empty();
      const auto due = std::ranges::partition_point(sharp, [&](const Candidate* plan) {
        return is_last || value_of(*plan->bound) <= value_of(*(*next)->bound) ||
               (is_hurried && plan == sharp.front());
      });
      report(0);
      examine({sharp.begin(), due}, report);
      sharp.erase(sharp.begin(), due);
    }
    dismiss_outrun(blunt);
  }

  /// Of the plans that will be simulated. The blunt ones are expected to stay in the running as often as the
  /// sharpened ones have.
  double share_examined(std::span<Candidate* const> sharpened, std::span<Candidate* const> blunt) const {
    double simulated = 0;
    double waiting = 0;
    for (const Candidate* plan : sharpened) {
      simulated += plan->score ? 1 : 0;
      waiting += plan->verdict == Verdict::Unreached && is_in_the_running(plan) ? 1 : 0;
    }
    const auto in_all = static_cast<double>(sharpened.size() + count_in_the_running(blunt));
    const double done = simulated + std::min(under_way_, waiting);
    return done > 0 ? done / (simulated + waiting) * static_cast<double>(sharpened.size()) / in_all : 0;
  }

  void dismiss_outrun(const Plans& plans) const {
    for (Candidate* plan : plans) {
      if (plan->verdict == Verdict::Unreached && !is_in_the_running(plan)) {
        plan->verdict = Verdict::Outrun;
        plan->status = "cannot win: its lower bound is above the leaders' scores";
      }
    }
  }

  /// Those that pass the cheap checks, and leave the user's keys alone.
  Plans neighbours_of(const Candidate& start, std::set<std::string>& seen) {
    const ScenarioSource source = sweep_.source_at(start.point);
    const Scenario open = open_scenario(source, options_.objective);
    Plans found;
    for (const Json& change : plan_changes(resolve(source_of(sweep_, start)))) {
      const auto members = change.items();
      if (std::any_of(members.begin(), members.end(),
                      [&](const auto& member) { return !is_searched("plan." + member.key(), source); })) {
        continue;
      }
      Candidate next{.point = start.point,
                     .plan = changed_plan(start.plan, change),
                     .is_launchable = start.is_launchable};
      next.plan.dp = open.plan.dp;
      drop_idle_choices(next.plan, source);
      screen(next, open, options_);
      const auto has_one_pass = [&] {
        return (next.size ? next.size->global_batch : open.training->global_batch) ==
               std::int64_t{*next.plan.dp} * next.plan.micro_batch;
      };
      if (next.verdict == Verdict::Outrun && !(next.plan.overlaps_experts() && has_one_pass()) &&
          seen.insert(name_of_plan(next.plan)).second) {
        mark_unreached(found.emplace_back(&added.emplace_back(std::move(next))));
      }
    }
    return found;
  }

  void judge(Candidate& candidate, TaskOutcome outcome) {
    if (outcome.ending != TaskOutcome::Ending::Done) {
      reject(candidate, outcome);
      return;
    }
    candidate.verdict = Verdict::Ranked;
    candidate.status = status_ok;
    candidate.score = score_of_result(resolve(source_of(sweep_, candidate)), Json::parse(outcome.text));
    candidate.result = std::move(outcome.text);
    const double value = value_of(*candidate.score);
    if (best_here_ == nullptr || value < value_of(*best_here_->score)) {
      best_here_ = &candidate;
    }
    if (options_.on_new_best && (scores_.empty() || value < *scores_.begin())) {
      options_.on_new_best(candidate);
    }
    scores_.insert(value);
    if (scores_.size() > options_.top) {
      scores_.erase(std::prev(scores_.end()));
    }
  }

  /// Plans are judged in the order of their bounds, and what a child did ahead of its turn is dropped if it
  /// proves needless, so that the number of jobs changes nothing.
  void examine(const Plans& open, const Progress& progress) {
    const auto needed = [&] {
      return std::min(count_in_the_running(open), options_.most_in_a_round.value_or(open.size()));
    };
    // A job that fills a machine of any size has little symmetry, and an exact replay would be slow.
    const std::optional<bool> approximate = options_.fills_machine ? std::optional(true) : std::nullopt;
    const auto work = [&](size_t task, const Progress& of_task) {
      const sim::ReplayOptions replay{.approximate = approximate, .progress = as_one_part(of_task)};
      const Scenario scenario = resolve(source_of(sweep_, *open[task]));
      return remembered(options_, options_.memory_folder.empty() ? "" : fingerprint(scenario),
                        [&] { return to_json(run(scenario, replay)).dump(); });
    };
    std::map<size_t, TaskOutcome> early;
    size_t next = 0;
    const auto keep = [&](size_t task, TaskOutcome arrived) {
      early.emplace(task, std::move(arrived));
      for (; early.contains(next) && next < needed(); early.erase(next++)) {
        judge(*open[next], std::move(early.at(next)));
      }
      return next < needed() && !is_late();
    };
    const size_t count = is_late() ? 0 : needed();
    const auto report = [&](double of_count) {
      const double done = of_count * static_cast<double>(count);
      under_way_ = done - static_cast<double>(next);
      progress(std::min(1.0, done / static_cast<double>(needed())));
    };
    run_in_children(count, work, keep, options_.pool, report);
    under_way_ = 0;
    progress(1);
    dismiss_outrun(open);
  }

  const Sweep& sweep_;
  const SearchOptions& options_;
  /// Of the leaders.
  std::multiset<double> scores_;
  const Candidate* best_here_ = nullptr;
  /// How much has been simulated of the plans that are not yet judged, in plans.
  double under_way_ = 0;
};

}  // namespace

void rank_plans(const Sweep& sweep, std::vector<Candidate>& candidates, const SearchOptions& options,
                const Progress& progress) {
  if (!options.memory_folder.empty()) {
    program_fingerprint();  // Once here, instead of in every child.
  }
  std::map<size_t, Plans> grid_at_point;
  for (Candidate& candidate : candidates) {
    if (candidate.verdict == Verdict::Outrun) {
      grid_at_point[candidate.point].push_back(&candidate);
    }
  }
  Ranking ranking(sweep, options);
  for (size_t index = 0; const auto& [point, grid] : grid_at_point) {
    ranking.search_point(grid, nth_portion_of(progress, index++, grid_at_point.size()));
  }

  std::ranges::move(ranking.added, std::back_inserter(candidates));
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& candidate) {
    const std::optional<Score>& known = candidate.score ? candidate.score : candidate.bound;
    return std::tuple(candidate.verdict, known ? known->by(options.objective) : 0);
  });
}

}  // namespace lockstep::analysis
