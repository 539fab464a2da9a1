#include <fmt/core.h>

#include <memory>

#include "analysis/step/timeline.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/result_arguments.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "cli/console/output.hpp"
#include "common/text.hpp"
#include "workloads/formats/trace_folder.hpp"

namespace lockstep::cli {

namespace {

struct ReplayRequest {
  std::string folder;
  ScenarioArguments scenario;
  ResultArguments output;
};

workloads::LoadedTrace load(const std::string& folder, int gpus) {
  ProgressBar bar("Reading");
  workloads::LoadedTrace loaded = workloads::read_trace(folder, bar.progress());
  const int ranks = loaded.trace.ranks();
  if (ranks > gpus) {
    throw InputError(
        fmt::format("{}: the trace has {} ranks, but cluster.gpus is {}; add --set cluster.gpus={}", folder,
                    with_commas(ranks), with_commas(gpus), ranks));
  }
  if (ranks < gpus) {
    loaded.warnings.push_back(fmt::format(
        "the trace has ranks for only the first {} of the {} GPUs in cluster.gpus; the others stay idle",
        with_commas(ranks), with_commas(gpus)));
  }
  return loaded;
}

void execute(const ReplayRequest& request) {
  analysis::Scenario scenario = analysis::resolve(request.scenario.source(), analysis::Needs::Cluster);
  require_one_job(scenario, "replaying a trace");
  scenario.plan.dp.reset();  // The scenario's plan is not the trace's, so the heading must not show it.
  const workloads::LoadedTrace loaded = load(request.folder, scenario.cluster.gpus);
  const auto simulate = [&](const sim::ReplayOptions& options) {
    analysis::RunResult result = analysis::run(scenario, loaded.trace, options);
    result.warnings.insert(result.warnings.end(), loaded.warnings.begin(), loaded.warnings.end());
    result.measured = loaded.measured;
    return result;
  };
  request.output.deliver(simulate, analysis::typical_ranks(loaded.trace), request.scenario.json);
}

}  // namespace

Action replay_command(Arguments& arguments) {
  const auto request = std::make_shared<ReplayRequest>();
  arguments.required(
      "trace", request->folder,
      "A folder with a native or a Chakra trace or the PyTorch profiler's, or one of its files");
  request->scenario.declare(arguments, "--on");
  request->output.declare(arguments);
  request->output.writes_ends = true;
  arguments.example(
      "lockstep replay examples/own-trace --on examples/two-fabrics.json --set cluster.gpus=16");
  return [=] { execute(*request); };
}

}  // namespace lockstep::cli
