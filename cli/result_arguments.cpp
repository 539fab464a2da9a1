#include "cli/result_arguments.hpp"

#include <nlohmann/json.hpp>

#include "cli/inference_summary.hpp"
#include "cli/output.hpp"
#include "cli/step_summary.hpp"
#include "cli/whole_run_summary.hpp"
#include "common/files.hpp"

namespace lockstep::cli {

namespace {

/// result.json comes last, so that a folder which has it is complete.
void write_folder(const analysis::RunResult& result, const std::string& folder) {
  if (result.step) {
    write_file(folder + "/links.csv", analysis::links_csv(*result.step, *result.step->machine->router));
    write_file(folder + "/pipeline.csv", analysis::pipeline_csv(*result.step));
  }
  if (result.whole_run) {
    write_file(folder + "/events.csv", analysis::events_csv(*result.whole_run));
  }
  write_file(folder + "/result.json", json_text(to_json(result)));
}

std::string summary(const analysis::RunResult& result) {
  std::string text = scenario_heading(result.scenario);
  if (result.step) {
    text += step_summary(result);
  }
  if (result.whole_run) {
    text += whole_run_summary(result);
  }
  if (result.inference) {
    text += inference_summary(result);
  }
  return text;
}

}  // namespace

void ResultArguments::declare(Arguments& arguments) {
  arguments.optional("--out", out, "A folder for result.json and the tables that `lockstep plot` draws");
  arguments.flag("--no-fold", no_fold, "Replay every rank, even those that provably behave alike (slower)");
  arguments.flag("--exact", exact, "Never approximate contention, however long that takes");
}

void ResultArguments::deliver(const Simulation& simulate, const std::vector<int>& stage_ranks,
                              bool json) const {
  sim::ReplayOptions options{.fold = !no_fold, .approximate = exact ? std::optional(false) : std::nullopt};
  if (!out.empty()) {
    prepare_folder(out);
    options.recorded_ranks = stage_ranks;
  }
  const analysis::RunResult result = [&] {
    ProgressBar bar("replaying");
    options.progress = [&](double done) { bar.update(done); };
    return simulate(options);
  }();
  warn(result.warnings);
  if (!out.empty()) {
    write_folder(result, out);
  }
  json ? print_json(to_json(result)) : print(summary(result));
}

}  // namespace lockstep::cli
