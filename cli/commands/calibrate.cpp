// lockstep calibrate: a software profile fitted to a user's nccl-tests logs and measured steps.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/calibration/calibration.hpp"
#include "analysis/validation/measured_file.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "cli/console/output.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

struct CalibrateRequest {
  std::vector<std::string> files;
  ScenarioArguments scenario;
  std::string out;
  int jobs = 0;
};

/// Before the long work, and so that no measurement is overwritten by a slip.
void check_destination(const CalibrateRequest& options) {
  std::error_code absent;
  std::vector<std::string> inputs = options.files;
  inputs.push_back(options.scenario.file);
  for (const std::string& input : inputs) {
    if (fs::equivalent(input, options.out, absent)) {
      throw InputError(fmt::format("--out {} is one of the inputs; name a new file", quote(options.out)));
    }
  }
  if (!fs::path(options.out).has_filename() || fs::is_directory(options.out, absent)) {
    throw InputError(
        fmt::format("--out {} is not a file's name; give one such as profile.json", quote(options.out)));
  }
  prepare_folder(fs::absolute(options.out).parent_path());
}

std::string errors_text(const std::vector<analysis::ErrorChange>& changes) {
  const auto percent = [](const analysis::Errors& errors) {
    return fmt::format("{:.1f}%", 100 * errors.mean);
  };
  std::vector<std::vector<std::string>> lines = {
      {"mean error", "rows", "before", "after", "model left out", "source left out"}};
  for (const analysis::ErrorChange& change : changes) {
    lines.push_back({change.table, std::to_string(change.after.rows), percent(change.before),
                     percent(change.after), change.left_out ? percent(*change.left_out) : "-",
                     change.source_left_out ? percent(*change.source_left_out) : "-"});
  }
  return columns(lines, "lrrrrr");
}

std::string numbers_text(const std::vector<analysis::FittedNumber>& numbers) {
  std::vector<std::vector<std::string>> lines = {{"number", "before", "after", ""}};
  for (const analysis::FittedNumber& fitted : numbers) {
    const auto shown = [&](double value) {
      return fitted.number.is_time ? pretty(Seconds{value}) : three_figures(value);
    };
    const std::string generation = fitted.generation ? "." + name_of(*fitted.generation) : "";
    const std::string certainty =
        fitted.determined ? "+- " + shown(fitted.uncertainty) : "not determined by the data";
    lines.push_back({fitted.number.name + generation, shown(fitted.before), shown(fitted.after),
                     fitted.at_limit ? "at its limit" : certainty});
  }
  return columns(lines, "lrrl");
}

void run_calibration(const CalibrateRequest& options) {
  if (options.jobs < 0) {
    throw InputError("--jobs cannot be negative");
  }
  const analysis::Surroundings surroundings{options.scenario.as_written(), options.scenario.settings};
  std::optional<platforms::Software> stated;
  if (analysis::ScenarioSource source = options.scenario.source(); source.has("software")) {
    // Only the profile is wanted, and the measurements may be what tells the cluster.
    source.set("cluster", {{"gpu", "h100-sxm"}, {"gpus", 1}});
    source.set("degraded=null");
    stated = resolve(source, analysis::Needs::Cluster).software;
  }
  Warnings warnings;
  std::vector<analysis::Measurement> measurements;
  for (const std::string& file : options.files) {
    const auto read = read_measured_file(file, surroundings, warnings);
    measurements.insert(measurements.end(), read.begin(), read.end());
  }
  warnings.erase(std::unique(warnings.begin(), warnings.end()), warnings.end());
  warn(warnings);
  check_destination(options);

  analysis::Calibration calibration = [&] {
    ProgressBar bar("Fitting, pass by pass");
    return calibrate(measurements, stated, {options.jobs, bar.progress()});
  }();
  write_file(options.out, analysis::profile_text(calibration.profile, fs::path(options.out).stem()));
  warn(calibration.warnings);
  if (options.scenario.json) {
    calibration.warnings.insert(calibration.warnings.begin(), warnings.begin(), warnings.end());
    print_json(to_json(calibration));
    return;
  }
  print(fmt::format("Wrote {}. A scenario uses it as its \"software\".\n\n{}\n{}", options.out,
                    errors_text(calibration.errors), numbers_text(calibration.numbers)));
}

}  // namespace

Action calibrate_command(Arguments& arguments) {
  const auto options = std::make_shared<CalibrateRequest>();
  arguments.required("files", options->files,
                     "Logs of nccl-tests or Megatron-LM, and CSV tables of measured steps or inference");
  options->scenario.declare(arguments, "--on", ScenarioArguments::Presence::Optional);
  arguments.required("--out", options->out, "The profile to write");
  arguments.optional("--jobs", options->jobs, "Simulations at a time; by default one on each core");
  arguments.example("lockstep calibrate all_reduce.log steps.csv --on cluster.json --out profile.json");
  return [options] { run_calibration(*options); };
}

}  // namespace lockstep::cli
