// lockstep validate: the simulator's error against published measurements, or a user's own.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "analysis/out_folder.hpp"
#include "analysis/validation/measured_file.hpp"
#include "analysis/validation/measured_table.hpp"
#include "analysis/validation/validation.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console/output.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using analysis::Comparison;
using analysis::Metric;

struct ValidateRequest {
  std::string table;
  std::string only;
  std::string scenario;
  std::vector<std::string> settings;
  std::string out;
  int worst = 5;
  int jobs = 0;
  bool json = false;
};

std::vector<analysis::Measurement> measurements_of(const ValidateRequest& options, Warnings& warnings) {
  analysis::Surroundings surroundings = analysis::no_surroundings();
  surroundings.settings = options.settings;
  if (!options.scenario.empty()) {
    surroundings.base = analysis::ScenarioSource::from_file(options.scenario);
  }
  if (!options.table.empty() && !options.only.empty()) {
    throw InputError("--only chooses among the published tables; leave out either it or the file");
  }
  if (!options.table.empty()) {
    auto measurements = read_measured_file(options.table, surroundings, warnings);
    if (measurements.empty()) {
      throw InputError(
          fmt::format("{} holds no time that can be simulated: {}", options.table, join(warnings, "; ")));
    }
    return measurements;
  }
  std::vector<analysis::Measurement> measurements;
  for (const std::string& table :
       options.only.empty() ? analysis::published_tables() : split(options.only, ',')) {
    const auto rows = read_published_table(table, surroundings);
    measurements.insert(measurements.end(), rows.begin(), rows.end());
  }
  return measurements;
}

std::string signed_percent(double error) {
  return fmt::format("{:+.1f}%", 100 * error);
}

std::string shown(Metric metric, double value) {
  if (metric == Metric::Slowdown) {
    return three_figures(value) + "x";
  }
  if (is_throughput(metric)) {
    return with_commas(value) + " tokens/s";
  }
  return analysis::table_of(metric) == "memory" ? pretty(Bytes{value}) : pretty(Seconds{value});
}

std::string groups_text(const analysis::ValidatedTable& table) {
  std::vector<std::vector<std::string>> lines = {{"", "", "rows", "mean", "median", "bias", "worst"}};
  for (const analysis::Grouping& grouping : table.groupings) {
    if (grouping.groups.size() < 2) {
      continue;
    }
    std::string heading = "by " + grouping.by;
    for (const auto& [name, errors] : grouping.groups) {
      lines.push_back({std::exchange(heading, ""), name, std::to_string(errors.rows),
                       fmt::format("{:.1f}%", 100 * errors.mean),
                       fmt::format("{:.1f}%", 100 * errors.median()), signed_percent(errors.bias),
                       signed_percent(errors.worst)});
    }
  }
  return lines.size() > 1 ? "\n" + columns(lines, "llrrrrr") : "";
}

std::string worst_text(const analysis::ValidatedTable& table, size_t count) {
  std::vector<const Comparison*> rows;
  for (const Comparison& row : table.rows) {
    rows.push_back(&row);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const Comparison* a, const Comparison* b) {
    return std::abs(a->error()) > std::abs(b->error());
  });
  rows.resize(std::min(count, rows.size()));
  std::vector<std::vector<std::string>> lines = {
      {"worst rows", table.rows.front().measurement.contention ? "simulated" : "measured", "predicted",
       "error"}};
  for (const Comparison* row : rows) {
    const analysis::Measurement& measured = row->measurement;
    const bool in_series = measured.collective && !measured.source.empty();
    lines.push_back({in_series ? measured.source + ": " + measured.id : measured.id,
                     shown(measured.metric, measured.value), shown(measured.metric, row->predicted),
                     signed_percent(row->error())});
  }
  return rows.empty() ? "" : "\n" + columns(lines, "lrrr");
}

std::string share_line(analysis::Share share, std::string_view what) {
  if (share.of == 0) {
    return "";
  }
  return fmt::format("  {} of {} {} ({:.0f}%)\n", share.count, share.of, what,
                     100.0 * share.count / share.of);
}

std::string text_of(const analysis::Validation& validation, size_t worst) {
  std::vector<std::string> parts;
  for (const analysis::ValidatedTable& table : validation.tables) {
    std::string text =
        fmt::format("{}: mean error {:.1f}% over {}, bias {}\n", table.name, 100 * table.errors.mean,
                    counted(table.errors.rows, "row", "rows"), signed_percent(table.errors.bias));
    if (table.name == analysis::table_of(Metric::Slowdown)) {
      text += "  These cases are simulated, packet by packet, and not measured on hardware.\n";
    }
    text += share_line(table.fitting, "fully specified runs are reported to fit in memory");
    text += share_line(table.ordered, "pairs of runs of one model are ranked as measured");
    if (const analysis::Ranking& ranking = table.ranking; ranking.jobs > 0) {
      text += fmt::format(
          "  In {} jobs with several plans, the one ranked first is {:.1f}% slower than the best on average, "
          "and {:.1f}% at worst\n",
          ranking.jobs, 100 * ranking.mean_loss, 100 * ranking.worst_loss);
    }
    parts.push_back(text + groups_text(table) + worst_text(table, worst));
  }
  if (const analysis::Outcomes& outcomes = validation.outcomes; outcomes.ran.of + outcomes.ran_out.of > 0) {
    parts.push_back("outcomes:\n" + share_line(outcomes.ran, "runs that ran are reported to fit") +
                    share_line(outcomes.ran_out, "runs that ran out of memory are reported not to fit"));
  }
  return join(parts, "\n");
}

void run_validation(const ValidateRequest& options) {
  if (options.worst < 0 || options.jobs < 0) {
    throw InputError("--worst and --jobs cannot be negative");
  }
  Warnings warnings;
  const std::vector<analysis::Measurement> measurements = measurements_of(options, warnings);
  warn(warnings);
  if (!options.out.empty()) {
    claim_folder(options.out, analysis::FolderKind::Validation);
  }
  const analysis::Validation validation = [&] {
    ProgressBar bar("Simulating");
    return validate(measurements, {options.jobs, bar.progress()});
  }();
  Json json = to_json(validation);
  json["warnings"] = warnings;
  if (!options.out.empty()) {
    replace_results(options.out, analysis::FolderKind::Validation,
                    {{"validation.json", json_text(json)}, {"validation.csv", validation_csv(validation)}});
  }
  if (options.json) {
    print_json(json);
    return;
  }
  print(text_of(validation, options.worst));
  if (!options.out.empty()) {
    print(
        fmt::format("\nEvery row is in {0}/validation.csv; `lockstep plot {0}` draws them.\n", options.out));
  }
}

}  // namespace

Action validate_command(Arguments& arguments) {
  const auto options = std::make_shared<ValidateRequest>();
  arguments.optional(
      "table", options->table,
      "A CSV of measurements, or a log of nccl-tests or Megatron-LM; without it, the published measurements");
  arguments.optional("--only", options->only,
                     "Of the published tables, with commas: " + join(analysis::published_tables()));
  arguments.optional("--on", options->scenario,
                     "A scenario that supplies what the rows leave out, or - for standard input");
  arguments.repeated("--set", options->settings,
                     "KEY=VALUE: change a key in every row, such as software=my.json");
  arguments.optional("--out", options->out, "A folder for validation.csv, which `lockstep plot` draws");
  arguments.optional("--worst", options->worst, "How many of the worst rows to list; 5 by default");
  arguments.optional("--jobs", options->jobs, "Simulations at a time; by default one on each core");
  arguments.flag("--json", options->json, "Print the result as one JSON object");
  arguments.example("lockstep validate --out validation && lockstep plot validation");
  return [options] { run_validation(*options); };
}

}  // namespace lockstep::cli
