#include "cli/commands/result_arguments.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/out_folder.hpp"
#include "analysis/step/fabric_table.hpp"
#include "analysis/step/timeline.hpp"
#include "cli/commands/option_value.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/inference.hpp"
#include "cli/summaries/jobs.hpp"
#include "cli/summaries/serving.hpp"
#include "cli/summaries/step.hpp"
#include "cli/summaries/whole_run.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"

namespace lockstep::cli {

namespace {

/// About 80 MB of CSV, and as many rows as a spreadsheet opens.
constexpr size_t most_written_transfers = 1'000'000;

/// result.json comes last, so that a folder which has it is complete.
void write_folder(const analysis::RunResult& result, const std::string& folder, bool with_ends) {
  const analysis::Step& replayed = result.replayed();
  ProgressBar bar("Writing the tables");
  // On a large cluster, these two take nearly all of the time.
  Remainder work(bar.progress());
  std::vector<FileToWrite> files;
  files.push_back({"links.csv", analysis::links_csv(replayed, *replayed.machine->router, work.take(2))});
  files.push_back({"fabric.csv", analysis::fabric_csv(result.scenario, replayed, work.take(1))});
  if (result.step) {
    files.push_back({"pipeline.csv", analysis::pipeline_csv(*result.step)});
  }
  if (with_ends) {
    files.push_back({"ranks.csv", analysis::ranks_csv(replayed)});
    files.push_back({"transfers.csv", analysis::transfers_csv(replayed)});
  }
  if (result.whole_run) {
    files.push_back({"events.csv", analysis::events_csv(*result.whole_run)});
  }
  if (result.serving) {
    files.push_back({"requests.csv", analysis::requests_csv(*result.serving)});
  }
  files.push_back({"result.json", json_text(to_json(result))});
  replace_results(folder, analysis::FolderKind::Run, std::move(files));
}

/// Checks the timeline's arguments before the long work, and returns the ranks that it shows.
std::vector<int> prepare_timeline(const ResultArguments& arguments, const std::vector<int>& stage_ranks) {
  if (arguments.timeline.empty()) {
    if (!arguments.timeline_ranks.empty()) {
      throw InputError("--timeline-ranks chooses the ranks of a timeline; add --timeline FILE");
    }
    return {};
  }
  const std::filesystem::path file = arguments.timeline;
  if (std::error_code error; !file.has_filename() || std::filesystem::is_directory(file, error)) {
    throw InputError("--timeline: " + arguments.timeline + " is a folder; name a file, such as step.json");
  }
  if (std::error_code error; !std::filesystem::exists(file, error)) {
    prepare_folder(file.has_parent_path() ? file.parent_path().string() : ".");
  }
  if (arguments.timeline_ranks.empty()) {
    return stage_ranks;
  }
  return option_value("--timeline-ranks",
                      [&] { return analysis::parse_timeline_ranks(arguments.timeline_ranks); });
}

std::vector<sim::Span> spans_of(std::vector<sim::Span> spans, const std::vector<int>& ranks) {
  const std::set<int> wanted(ranks.begin(), ranks.end());
  std::erase_if(spans, [&](const sim::Span& span) { return !wanted.contains(span.rank); });
  return spans;
}

void write_timeline(const analysis::RunResult& result, const std::vector<int>& ranks,
                    const std::string& file) {
  const analysis::Step& replayed = result.replayed();
  if (result.serving && result.serving->service.passes.size() >= analysis::most_timeline_slices) {
    warn({"the timeline holds only the first " + with_commas(analysis::most_timeline_slices) + " passes"});
  }
  write_file(file, result.serving
                       ? analysis::passes_timeline(*result.serving)
                       : analysis::timeline_text(*replayed.trace, spans_of(replayed.spans, ranks)));
}

std::string summary(const analysis::RunResult& result) {
  const char* note = result.replayed().approximate ? approximation_note : "";
  if (result.collective) {
    return collective_summary(result.scenario, *result.collective) + note;
  }
  std::string text = result.jobs ? jobs_summary(result) : scenario_heading(result.scenario);
  if (result.step) {
    text += step_summary(result);
  }
  if (result.whole_run) {
    text += whole_run_summary(result);
  }
  if (result.inference) {
    text += inference_summary(result);
  }
  if (result.serving) {
    text += serving_summary(result);
  }
  return text + capital_summary(*result.replayed().machine) + note;
}

}  // namespace

void ResultArguments::declare(Arguments& arguments) {
  arguments.optional("--out", out, "A folder for result.json and the tables that `lockstep plot` draws");
  arguments.optional("--timeline", timeline, "A file for the timeline, to open at ui.perfetto.dev");
  arguments.optional("--timeline-ranks", timeline_ranks,
                     "Its ranks, such as 0-7,77; by default one of each pipeline stage");
  arguments.flag("--no-fold", no_fold, "Replay every rank, even those that provably behave alike (slower)");
  arguments.flag("--exact", exact, "Never approximate the replay, however long that takes");
}

void ResultArguments::deliver(const Simulation& simulate, const std::vector<int>& stage_ranks,
                              bool json) const {
  sim::ReplayOptions options{.fold = !no_fold, .approximate = exact ? std::optional(false) : std::nullopt};
  if (!out.empty()) {
    claim_folder(out, analysis::FolderKind::Run);
    options.recorded_ranks = stage_ranks;
    options.recorded_transfers = writes_ends ? most_written_transfers : 0;
  }
  const std::vector<int> shown_ranks = prepare_timeline(*this, stage_ranks);
  for (const int rank : shown_ranks) {
    if (std::count(options.recorded_ranks.begin(), options.recorded_ranks.end(), rank) == 0) {
      options.recorded_ranks.push_back(rank);
    }
  }
  analysis::RunResult result = [&] {
    ProgressBar bar("Building the cluster");
    bar.watch(options);
    return simulate(options);
  }();
  if (result.replayed().transfers_left_out) {
    result.warnings.push_back(fmt::format(
        "the step has more than {} transfers, so transfers.csv holds only that many of the early ones",
        with_commas(most_written_transfers)));
  }
  warn(result.warnings);
  if (!timeline.empty()) {
    write_timeline(result, shown_ranks, timeline);
  }
  if (!out.empty()) {
    if (result.step) {
      result.step->spans = spans_of(std::move(result.step->spans), stage_ranks);
    }
    write_folder(result, out, writes_ends);
  }
  json ? print_json(to_json(result)) : print(summary(result));
}

}  // namespace lockstep::cli
