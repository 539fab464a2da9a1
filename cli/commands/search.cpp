#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "analysis/exports/framework_rules.hpp"
#include "analysis/search/plan_space.hpp"
#include "analysis/search/screening.hpp"
#include "analysis/search/search.hpp"
#include "analysis/search/search_files.hpp"
#include "analysis/search/serving_layouts.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_value.hpp"
#include "cli/commands/study_arguments.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/serving.hpp"
#include "cli/summaries/step.hpp"
#include "common/input/files.hpp"
#include "common/names.hpp"
#include "common/process/interruption.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct SearchArguments {
  StudyArguments study;
  std::string objective;
  int top = 5;
  bool exhaustive = false;
  std::string time_limit;
};

analysis::SearchOptions options_of(const SearchArguments& given) {
  if (given.top < 1) {
    throw InputError(fmt::format("--top: is {}; give 1 or more", given.top));
  }
  const PoolOptions pool = given.study.pool();
  try {
    return {from_name<analysis::Objective>(given.objective.empty() ? "time" : given.objective),
            static_cast<size_t>(given.top), given.exhaustive, pool};
  } catch (const InputError& error) {
    throw InputError(fmt::format("--by: {}", error.what()));
  }
}

std::chrono::steady_clock::time_point deadline_after(const std::string& text) {
  const Seconds limit = parse_seconds(text);
  if (limit <= Seconds{} || limit > 365 * day) {
    throw InputError(fmt::format("is {}; give a time above zero and up to a year, such as 5min", text));
  }
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(std::llround(1000 * limit.value));
}

/// Without the keys that all of them leave at their defaults.
Json with_telling_keys(Json leaders) {
  for (const analysis::Setting& usual : analysis::searched_settings(defaults<workloads::Plan>())) {
    const Json value = Json::parse(usual.value);
    const auto is_usual = [&](const Json& leader) { return leader["values"][usual.key] == value; };
    if (!value.is_number() && std::all_of(leaders.begin(), leaders.end(), is_usual)) {
      std::for_each(leaders.begin(), leaders.end(), [&](Json& leader) { leader["values"].erase(usual.key); });
    }
  }
  return leaders;
}

std::string leaders_text(const Json& all) {
  const Json leaders = with_telling_keys(all);
  Rows rows(1);
  for (const auto& [key, value] : leaders.front()["values"].items()) {
    rows.front().push_back(analysis::heading_of(key));
  }
  rows.front().insert(rows.front().end(), {"step", "MFU", "memory", "per 1B tokens"});
  for (const Json& leader : leaders) {
    std::vector<std::string> row;
    for (const Json& value : leader["values"]) {
      row.push_back(value.is_null() ? "-" : analysis::label_of(value));
    }
    const Json& score = leader["score"];
    row.insert(row.end(), {pretty(Seconds{leader["step_time_s"].get<double>()}),
                           fmt::format("{:.1f}%", 100 * leader["mfu"].get<double>()),
                           pretty(Bytes{leader["peak_bytes"].get<double>()}),
                           pretty(hour * score["hours_per_billion_tokens"].get<double>())});
    if (score.contains("usd_per_billion_tokens")) {
      row.push_back("$" + with_commas(score["usd_per_billion_tokens"].get<double>()));
    }
    rows.push_back(row);
  }
  return columns(rows, std::string(rows.front().size() + 1, 'r'));
}

std::string counts_text(const Json& summary) {
  Rows rows = {{with_commas(summary["simulated"].get<double>()), "simulated"}};
  for (const Json& group : summary["rejected"]) {
    const auto status = group["example"]["status"].get<std::string>();
    rows.push_back({with_commas(group["plans"].get<double>()), group["reason"].get<std::string>(),
                    "e.g." + status.substr(status.find(':') + 1)});
  }
  return fmt::format("Of {} plans\n{}", with_commas(summary["plans"].get<double>()), columns(rows, "rll"));
}

/// A search that is soon over has no need to report on the way, unless someone is watching.
void rank_with_reports(const analysis::Sweep& sweep, std::vector<analysis::Candidate>& candidates,
                       analysis::SearchOptions options) {
  const auto quiet_until =
      std::chrono::steady_clock::now() + std::chrono::seconds(isatty(STDERR_FILENO) != 0 ? 0 : 2);
  ProgressBar bar("Searching");
  std::string unreported;
  options.on_new_best = [&](const analysis::Candidate& best) {
    unreported = fmt::format("Best so far: {} for a billion tokens, with {}",
                             pretty(hour * best.score->hours), analysis::describe_choices(best.plan));
  };
  try {
    rank_plans(sweep, candidates, options, [&](double done) {
      bar.update(done);
      if (!unreported.empty() && std::chrono::steady_clock::now() >= quiet_until) {
        bar.say(std::exchange(unreported, {}));
      }
    });
  } catch (const Interrupted& error) {
    throw Interrupted(fmt::format("{}; the same command goes on from there", error.what()));
  }
}

/// What an unfinished search has found stays in its memory folder.
void wind_up(const Json& summary, const analysis::SearchOptions& options) {
  if (std::error_code kept; summary["complete"]) {
    std::filesystem::remove_all(options.memory_folder, kept);
  } else {
    warn(
        {"the time limit ended the search, so a better plan may exist; the same command goes on from there"});
  }
}

std::string files_text(const analysis::StudyFolder& folder, std::string_view searched) {
  return fmt::format("Every {} is in {}\nTo run the winner: lockstep run {}\n", searched,
                     folder.path_of(analysis::StudyFolder::table_file),
                     shell_word(folder.path_of(analysis::winner_file)));
}

void search_layouts(const SearchArguments& given, const analysis::Sweep& sweep,
                    analysis::SearchOptions options) {
  if (!given.objective.empty() && options.objective != analysis::Objective::Cost) {
    throw InputError(
        "--by: layouts are ranked by cost, and inference.targets limits their times; leave it out");
  }
  analysis::check_layout_search(sweep);
  const analysis::StudyFolder folder(given.study.out, "search", sweep);
  options.memory_folder = folder.path_of("unfinished");
  prepare_folder(options.memory_folder);
  const std::vector<analysis::Layout> layouts = [&] {
    ProgressBar bar("Searching");
    return rank_layouts(sweep, options, bar.progress());
  }();
  const Json summary = write_layouts(folder, sweep, layouts, options.top);
  wind_up(summary, options);
  if (summary["leaders"].empty()) {
    throw RunError(fmt::format(
        "no layout meets the targets; relax them, or free a fixed key as in --set plan.tp=null\n{}",
        trim(layouts_summary(summary))));
  }
  if (summary["ranked_by"] == "gpus") {
    warn(
        {"a GPU has no price, so the layouts are ranked by their number of GPUs; set "
         "cluster.price_per_gpu_hour to rank them by cost"});
  }
  warn(Json::parse(layouts.front().result)["warnings"].get<Warnings>());
  given.study.scenario.json ? print_json(summary)
                            : print(layouts_summary(summary) + files_text(folder, "layout"));
}

void search(const SearchArguments& given) {
  analysis::SearchOptions options = options_of(given);
  if (!given.time_limit.empty()) {
    options.deadline = option_value("--time-limit", [&] { return deadline_after(given.time_limit); });
  }
  const analysis::Sweep sweep = given.study.sweep();
  if (serves_a_load(sweep)) {
    search_layouts(given, sweep, options);
    return;
  }
  std::vector<analysis::Candidate> candidates = [&] {
    ProgressBar bar("Checking plans");
    return screen_plans(sweep, options, bar.progress());
  }();
  const analysis::StudyFolder folder(given.study.out, "search", sweep);
  options.memory_folder = folder.path_of("unfinished");
  prepare_folder(options.memory_folder);
  rank_with_reports(sweep, candidates, options);
  const Json summary = [&] {
    ProgressBar bar("Writing the table");
    return write_search(folder, sweep, candidates, options, bar.progress());
  }();
  wind_up(summary, options);
  if (summary["leaders"].empty()) {
    throw RunError(
        fmt::format("no plan works; use more GPUs, or free a fixed key as in --set plan.pp=null\n{}",
                    trim(counts_text(summary))));
  }
  warn(warnings_with_refusals(resolve(source_of(sweep, candidates.front())),
                              Json::parse(candidates.front().result)["warnings"].get<Warnings>()));
  if (given.study.scenario.json) {
    print_json(summary);
    return;
  }
  print(fmt::format("The best plans by {}\n{}\n", name_of(options.objective),
                    leaders_text(summary["leaders"])));
  if (sweep.size() > 1) {
    print(fmt::format("The best at each point\n{}\n", leaders_text(summary["best_at_each_point"])));
  }
  print(counts_text(summary) + "\n" + files_text(folder, "plan"));
  Json shown = summary["leaders"];
  shown.insert(shown.end(), summary["best_at_each_point"].begin(), summary["best_at_each_point"].end());
  print(note_if_approximated(shown));
}

}  // namespace

Action search_command(Arguments& arguments) {
  const auto given = std::make_shared<SearchArguments>();
  given->study.declare(arguments);
  arguments.optional("--by", given->objective, "Rank training plans by time (the default) or by cost");
  arguments.optional("--top", given->top, "How many of the best plans to rank exactly; 5 unless given");
  arguments.flag("--exhaustive", given->exhaustive,
                 "Simulate every plan that fits, whatever its bound, or every shape of replica");
  arguments.optional("--time-limit", given->time_limit,
                     "Stop after about this long, such as 5min, with the best plans so far");
  arguments.example("lockstep search examples/studies/plans-70b.json --out plans --set plan.zero=1");
  return [given] { search(*given); };
}

}  // namespace lockstep::cli
