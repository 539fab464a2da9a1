#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/search/search.hpp"
#include "analysis/search/search_files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/study_arguments.hpp"
#include "cli/console/output.hpp"
#include "common/names.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct SearchArguments {
  StudyArguments study;
  std::string objective = "time";
  int top = 5;
  bool exhaustive = false;
};

analysis::SearchOptions options_of(const SearchArguments& given) {
  if (given.top < 1) {
    throw InputError(fmt::format("--top: is {}; give 1 or more", given.top));
  }
  const PoolOptions pool = given.study.pool();
  try {
    return {from_name<analysis::Objective>(given.objective), static_cast<size_t>(given.top), given.exhaustive,
            pool};
  } catch (const InputError& error) {
    throw InputError(fmt::format("--by: {}", error.what()));
  }
}

std::string leaders_text(const Json& leaders) {
  Rows rows(1);
  for (const auto& [key, value] : leaders.front()["values"].items()) {
    rows.front().push_back(analysis::heading_of(key));
  }
  rows.front().insert(rows.front().end(), {"step", "MFU", "memory", "per 1B tokens"});
  for (const Json& leader : leaders) {
    std::vector<std::string> row;
    for (const Json& value : leader["values"]) {
      row.push_back(analysis::label_of(value));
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

void search(const SearchArguments& given) {
  const analysis::SearchOptions options = options_of(given);
  const analysis::Sweep sweep = given.study.sweep();
  std::vector<analysis::Candidate> candidates = [&] {
    ProgressBar bar("Checking plans");
    return screen_plans(sweep, options.objective, [&](double done) { bar.update(done); });
  }();
  const analysis::StudyFolder folder(given.study.out, "search", sweep);
  {
    ProgressBar bar("Searching");
    rank_plans(sweep, candidates, options, [&](double done) { bar.update(done); });
  }
  const Json summary = write_search(folder, sweep, candidates, options);
  if (summary["leaders"].empty()) {
    throw RunError(
        fmt::format("no plan works; use more GPUs, or free a fixed key as in --set plan.pp=null\n{}",
                    trim(counts_text(summary))));
  }
  warn(Json::parse(candidates.front().result)["warnings"].get<Warnings>());
  if (given.study.scenario.json) {
    print_json(summary);
    return;
  }
  print(fmt::format("The best plans by {}\n{}\n", name_of(options.objective),
                    leaders_text(summary["leaders"])));
  if (sweep.size() > 1) {
    print(fmt::format("The best at each point\n{}\n", leaders_text(summary["best_at_each_point"])));
  }
  print(fmt::format("{}\nEvery plan is in {}\nTo run the winner: lockstep run {}\n", counts_text(summary),
                    folder.path_of(analysis::StudyFolder::table_file),
                    shell_word(folder.path_of(analysis::winner_file))));
}

}  // namespace

Action search_command(Arguments& arguments) {
  const auto given = std::make_shared<SearchArguments>();
  given->study.declare(arguments);
  arguments.optional("--by", given->objective, "Rank by time or by cost");
  arguments.optional("--top", given->top, "How many of the best plans to rank exactly; 5 unless given");
  arguments.flag("--exhaustive", given->exhaustive, "Simulate every plan that fits, whatever its bound");
  arguments.example("lockstep search examples/studies/plans-70b.json --out plans --set plan.zero=1");
  return [given] { search(*given); };
}

}  // namespace lockstep::cli
