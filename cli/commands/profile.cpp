// lockstep profile: where the time goes in the PyTorch profiler's traces, and how a simulated step compares.
#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/out_folder.hpp"
#include "analysis/profiles/comparison.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/profile.hpp"
#include "common/process/subprocess.hpp"

namespace lockstep::cli {
namespace {

struct ProfileRequest {
  std::string path;
  ScenarioArguments scenario;
  std::string out;
};

std::optional<analysis::Scenario> scenario_of(const ProfileRequest& request) {
  if (request.scenario.file.empty() && request.scenario.settings.empty()) {
    return std::nullopt;
  }
  const analysis::ScenarioSource source = request.scenario.source();
  if (!source.has("cluster")) {
    throw InputError(
        "--set changes a scenario, and there is none; name one with --on, or set cluster.gpu and "
        "cluster.gpus");
  }
  if (source.has("inference") || source.has("collective")) {
    throw InputError(
        "--on: a profile is compared with a training job, or replayed on a cluster; remove inference and "
        "collective");
  }
  return resolve(source, source.has("training") ? analysis::Needs::Workload : analysis::Needs::Cluster);
}

void execute(const ProfileRequest& request) {
  const std::optional<analysis::Scenario> scenario = scenario_of(request);
  if (!request.out.empty()) {
    claim_folder(request.out, analysis::FolderKind::Profile);
  }
  std::optional<ProgressBar> bar("Reading");
  const workloads::profiler::Profile profile =
      workloads::profiler::read_profile(request.path, bar->progress());
  const analysis::ProfileSummary summary = analysis::summarize(profile);
  Json json = to_json(summary);
  std::optional<analysis::ProfileComparison> comparison;
  if (scenario) {
    bar->begin("Building the cluster");
    sim::ReplayOptions options;
    bar->watch(options);
    comparison = compare(profile, summary, *scenario, options);
    json["comparison"] = to_json(*comparison);
  }
  bar.reset();
  Warnings warnings = comparison ? comparison->warnings : Warnings{};
  warnings.insert(warnings.end(), summary.warnings.begin(), summary.warnings.end());
  json["warnings"] = warnings;
  warn(warnings);
  if (!request.out.empty()) {
    replace_results(request.out, analysis::FolderKind::Profile, {{"profiled.json", json_text(json)}});
  }
  if (request.scenario.json) {
    print_json(json);
    return;
  }
  print(profile_summary(summary) + (comparison ? comparison_summary(*comparison) : ""));
  if (!request.out.empty()) {
    print(fmt::format("\nTo draw this: lockstep plot {}\n", shell_word(request.out)));
  }
}

}  // namespace

Action profile_command(Arguments& arguments) {
  const auto request = std::make_shared<ProfileRequest>();
  arguments.required("path", request->path,
                     "A trace of the PyTorch profiler, gzipped or not, or a folder with one for each rank");
  request->scenario.declare(arguments, "--on", ScenarioArguments::Presence::Optional);
  arguments.optional("--out", request->out, "A folder for profiled.json, which `lockstep plot` draws");
  arguments.example("lockstep profile traces --on scenario.json --out compared && lockstep plot compared");
  return [=] { execute(*request); };
}

}  // namespace lockstep::cli
