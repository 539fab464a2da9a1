// lockstep design: which machine trains most for a budget.
#include "analysis/design/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/design/ranking.hpp"
#include "analysis/search/search_files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_value.hpp"
#include "cli/commands/point_arguments.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

struct DesignArguments {
  PointArguments points;
  std::string budget;
  std::string power;
  std::vector<std::string> workloads;
};

/// "FILE" or "FILE:WEIGHT"
analysis::Workload workload_in(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::optional<double> weight =
      colon == std::string::npos ? std::nullopt : parse_number(text.substr(colon + 1));
  const std::string file = weight ? text.substr(0, colon) : text;
  Json entry = {{"scenario", file}, {"weight", weight.value_or(1)}};
  if (file == "-") {
    entry["scenario"] = analysis::ScenarioSource::from_file(file).document();
  }
  return analysis::read_workload(entry, ".");
}

analysis::Sweep designs_of(const DesignArguments& given) {
  analysis::Sweep sweep = given.points.study.sweep(StudyArguments::Buys::Yes);
  analysis::Purchase& purchase = sweep.purchase;
  if (!given.budget.empty()) {
    purchase.budget_usd = option_value("--budget", [&] { return analysis::parse_dollars(given.budget); });
  }
  if (!given.power.empty()) {
    purchase.power_mw = option_value("--power", [&] { return analysis::parse_megawatts(given.power); });
  }
  for (const std::string& text : given.workloads) {
    purchase.workloads.push_back(option_value("--workload", [&] { return workload_in(text); }));
  }
  return sweep;
}

std::string designs_text(const Json& summary) {
  const Json& winner = summary["designs"].front();
  const Json mixed = winner["workloads"].size() > 1 ? winner["workloads"] : Json::object();
  std::vector<std::vector<std::string>> rows(1);
  for (const auto& value : winner["values"].items()) {
    rows.front().push_back(analysis::heading_of(value.key()));
  }
  rows.front().insert(rows.front().end(), {"GPUs", "price", "fabric", "MW", "tokens/s"});
  for (const auto& workload : mixed.items()) {
    rows.front().push_back(analysis::label_of(workload.key()));
  }
  const std::string alignment = std::string(rows.front().size(), 'r') + "l";
  std::string failed;
  Json jobs = Json::array();
  for (const Json& design : summary["designs"]) {
    std::vector<std::string> row;
    std::ranges::transform(design["values"], std::back_inserter(row), analysis::label_of);
    if (!design.contains("score")) {
      failed += fmt::format("  {}: {}\n", join(row), design["status"].get<std::string>());
      continue;
    }
    for (const Json& job : design["workloads"]) {
      jobs.push_back(job);
    }
    const Json& capital = design["capital"];
    row.insert(row.end(), {with_commas(design["cluster"]["installed_gpus"]), dollars(capital["total_usd"]),
                           dollars(capital["fabric_usd"]), three_figures(capital["power_mw"]),
                           abbreviated(design["score"]["tokens_per_s"])});
    for (const auto& workload : mixed.items()) {
      row.push_back(abbreviated(design["workloads"][workload.key()]["tokens_per_s"]));
    }
    const Json& front = summary["front"];
    row.emplace_back(std::count(front.begin(), front.end(), Json(rows.size() - 1)) > 0 ? "*" : "");
    rows.push_back(row);
  }
  std::string text = fmt::format(
      "Designs for {}, by useful tokens a second\n{}{}  * No design is both cheaper and faster.\n{}\n{}\n\n",
      dollars(summary["budget_usd"]), columns(rows, alignment), failed, note_if_approximated(jobs),
      summary["reason"].get<std::string>());
  for (const auto& workload : winner["workloads"].items()) {
    const Json& job = workload.value();
    text += fmt::format("Its plan{}: {}, on {} GPUs with a batch of {}\n",
                        mixed.empty() ? "" : " for " + quote(workload.key()), job["plan"].get<std::string>(),
                        with_commas(job["gpus"]), with_commas(job["global_batch"]));
  }
  return text;
}

void compare_designs(const DesignArguments& given) {
  const analysis::Sweep sweep = designs_of(given);
  given.points.check();
  check_designs(sweep);
  const std::string& out = given.points.study.out;
  const analysis::StudyFolder folder(out, "design", sweep);
  const std::optional<size_t> reused = given.points.simulate("design", sweep, folder, design_work(sweep));
  if (!reused) {
    return;
  }
  Json summary = write_designs(sweep, folder, not_run);
  const Json designs = summary["designs"];
  require_all_run(std::count_if(designs.begin(), designs.end(),
                                [](const Json& each) { return each["status"] == not_run; }),
                  folder);
  if (const auto status = designs.front()["status"].get<std::string>(); !designs.front().contains("score")) {
    const std::string message = "no design works; the first is " + status;
    status.starts_with("impossible") ? throw InputError(message) : throw RunError(message);
  }
  warn(summary["warnings"].get<Warnings>());
  summary["reused"] = *reused;
  given.points.study.scenario.json
      ? print_json(summary)
      : print(fmt::format("{}\nTo run the winner: lockstep run {}\nTo draw them all: lockstep plot {}\n",
                          designs_text(summary), shell_word(folder.path_of(analysis::winner_file)),
                          shell_word(out)));
}

}  // namespace

Action design_command(Arguments& arguments) {
  const auto given = std::make_shared<DesignArguments>();
  given->points.declare(arguments);
  arguments.optional("--budget", given->budget, "The US dollars to spend, such as 600M");
  arguments.optional("--power", given->power, "The most that the machine may draw, such as 20MW");
  arguments.repeated("--workload", given->workloads,
                     "FILE[:WEIGHT]: another scenario whose job the machine also serves. The first "
                     "scenario's job has weight 1");
  arguments.example(
      "lockstep design scenario.json --budget 600M --vary cluster.fabric.kind=fat-tree,rail-only --out "
      "designs");
  return [given] { compare_designs(*given); };
}

}  // namespace lockstep::cli
