#include "analysis/design/ranking.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "analysis/search/search_files.hpp"
#include "analysis/sweep/results_table.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

/// Designs whose scores are closer than this tie.
constexpr double least_lead = 0.01;
/// A smaller one rounds to nothing in the text.
constexpr double least_difference = 0.0005;

struct Design {
  size_t point = 0;
  std::string label;
  std::string status;
  /// Its point's file.
  Json saved;

  double number(const std::string& pointer) const { return saved.value(Json::json_pointer(pointer), 0.0); }
  double score() const { return number("/score/tokens_per_s"); }
  double cost() const { return number("/capital/total_usd"); }
  double gpus() const { return number("/cluster/installed_gpus"); }
};

std::vector<Design> read_designs(const Sweep& sweep, const StudyFolder& folder,
                                 const std::string& missing_status) {
  std::vector<Design> designs;
  for (size_t point = 0; point < sweep.size(); ++point) {
    std::vector<std::string> values;
    for (const Setting& setting : sweep.values_at(point)) {
      values.push_back(heading_of(setting.key) + " " + label_of(Json::parse(setting.value)));
    }
    const std::string file = StudyFolder::point_file(point);
    const Json saved = folder.has(file) ? read_json(folder.path_of(file)) : Json::object();
    designs.push_back({point, values.empty() ? "the scenario's own design" : join(values, " and "),
                       saved.value(Json::json_pointer("/point/status"), missing_status), saved});
  }
  std::ranges::stable_sort(designs, std::greater{}, &Design::score);
  return designs;
}

/// "9.0% more", "4.2% fewer" or "as many"
std::string compared(double ratio) {
  const double percent = 100 * std::abs(ratio - 1);
  return percent < 100 * least_difference ? "as many"
                                          : fmt::format("{:.1f}% {}", percent, ratio > 1 ? "more" : "fewer");
}

/// A design's score is the GPUs that it buys times what each of them trains.
std::string reason_for(std::span<const Design> ranked) {
  const Design& winner = ranked.front();
  const auto is_behind = [&](const Design& other) {
    return winner.score() > (1 + least_lead) * other.score();
  };
  const auto beaten = std::ranges::find_if(ranked, is_behind);
  std::string text = fmt::format("The best is {}, with {} GPUs and {} tokens/s.", winner.label,
                                 with_commas(winner.gpus()), abbreviated(winner.score()));
  if (const auto ties = beaten - ranked.begin() - 1; ties > 0) {
    text += fmt::format(" It ties, within 1%, with {}{}.", ranked[1].label,
                        ties > 1 ? fmt::format(" and {} more", ties - 1) : "");
  }
  if (beaten != ranked.end()) {
    const double in_number = winner.gpus() / beaten->gpus();
    const double in_all = winner.score() / beaten->score();
    const std::string buys = fmt::format("it buys {} GPUs", compared(in_number));
    const std::string trains =
        fmt::format("each GPU trains {} tokens a second", compared(in_all / in_number));
    const bool number_decides = in_number > in_all / in_number;
    text += fmt::format(" It beats {} by {:.1f}%, because {}, {} {}.", beaten->label, 100 * (in_all - 1),
                        number_decides ? buys : trains,
                        std::min(in_number, in_all / in_number) < 1 - least_difference ? "although" : "and",
                        number_decides ? trains : buys);
  }
  for (const auto& workload : winner.saved["workloads"].items()) {
    const auto rate = [&](const Design& each) {
      return each.saved["workloads"][workload.key()]["tokens_per_s"].get<double>();
    };
    if (const Design& own = *std::ranges::max_element(ranked, {}, rate);
        rate(own) > (1 + least_lead) * rate(winner)) {
      text += fmt::format(" For {} alone, {} is {:.1f}% better.", workload.key(), own.label,
                          100 * (rate(own) / rate(winner) - 1));
    }
  }
  return text;
}

/// The rows that no other beats in both cost and score.
std::vector<size_t> front_of(std::span<const Design> ranked) {
  std::vector<size_t> front;
  for (size_t row = 0; row < ranked.size(); ++row) {
    const Design& last = ranked[front.empty() ? row : front.back()];
    if (ranked[row].cost() < last.cost() ||
        (ranked[row].cost() == last.cost() && ranked[row].score() == last.score())) {
      front.push_back(row);
    }
  }
  return front;
}

/// The winner's, in the first row. Another design may have lost through what its own warnings say.
Warnings warnings_of(const ResultsTable& table) {
  Warnings warnings = table.warnings(0);
  const auto is_new = [&](const std::string& warning) { return std::ranges::count(warnings, warning) == 0; };
  size_t others = 0;
  for (size_t row = 1; row < table.size(); ++row) {
    others += std::ranges::any_of(table.warnings(row), is_new) ? 1 : 0;
  }
  if (others > 0) {
    warnings.push_back(fmt::format("{} of the other designs {} further warnings, which {} lists", others,
                                   others == 1 ? "has" : "have", StudyFolder::table_file));
  }
  return warnings;
}

}  // namespace

Json write_designs(const Sweep& sweep, const StudyFolder& folder, const std::string& missing_status) {
  const std::vector<Design> designs = read_designs(sweep, folder, missing_status);
  const auto ranked =
      std::span(designs).first(std::ranges::count(designs, std::string(status_ok), &Design::status));
  ResultsTable table;
  Json summary = {{"format_version", format_version}, {"budget_usd", *sweep.purchase.budget_usd}};
  if (sweep.purchase.power_mw) {
    summary["power_mw"] = *sweep.purchase.power_mw;
  }
  summary["reason"] = ranked.empty() ? "No design works." : reason_for(ranked);
  summary["front"] = front_of(ranked);
  for (const Design& design : designs) {
    const std::vector<Setting> values = sweep.values_at(design.point);
    const bool has_result = design.status == status_ok;
    table.add(values, design.status, design.saved, has_result ? StudyFolder::point_file(design.point) : "");
    Json& entry =
        summary["designs"].emplace_back(Json{{"values", to_json(values)}, {"status", design.status}});
    for (const char* part : {"cluster", "score", "capital", "workloads"}) {
      entry.update(has_result ? Json{{part, design.saved[part]}} : Json::object());
    }
  }
  summary["warnings"] = ranked.empty() ? Warnings{} : warnings_of(table);
  folder.remove(winner_file);
  if (!ranked.empty()) {
    write_file(folder.path_of(winner_file), json_text(ranked.front().saved["scenario"]));
  }
  write_file(folder.path_of("design.json"), json_text(summary));
  write_file(folder.path_of(StudyFolder::table_file), table.csv());
  return summary;
}

}  // namespace lockstep::analysis
