#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/step/collective.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_value.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/input/keys.hpp"
#include "common/text.hpp"

namespace lockstep::cli {

namespace {

struct CollectiveRequest {
  ScenarioArguments scenario;
  std::string kind;
  std::string bytes;
  std::string algorithm;
  bool no_fold = false;
};

Bytes buffer_size(const std::string& text) {
  const Bytes size = parse_bytes(text);
  if (size.value < 0 || size.value > Range::largest) {
    throw InputError(fmt::format("{} must be between 0B and {}", quote(text), exact(Bytes{Range::largest})));
  }
  return size;
}

/// The scenario's own collective, changed by the options.
analysis::CollectiveRun chosen_collective(const CollectiveRequest& request,
                                          const analysis::Scenario& scenario) {
  if (!scenario.collective && (request.kind.empty() || request.bytes.empty())) {
    throw InputError(
        fmt::format("{} is required, unless the scenario has a collective; see lockstep collective --help",
                    request.kind.empty() ? "--op" : "--bytes"));
  }
  analysis::CollectiveRun chosen = scenario.collective.value_or(analysis::CollectiveRun{});
  if (!request.kind.empty()) {
    chosen.kind = option_value("--op", [&] { return from_name<workloads::CollectiveKind>(request.kind); });
  }
  if (!request.bytes.empty()) {
    chosen.bytes = option_value("--bytes", [&] { return buffer_size(request.bytes); });
  }
  if (!request.algorithm.empty()) {
    chosen.algorithm =
        option_value("--algorithm", [&] { return from_name<sim::Algorithm>(request.algorithm); });
  }
  return chosen;
}

void execute(const CollectiveRequest& request) {
  analysis::Scenario scenario = analysis::resolve(request.scenario.source(), analysis::Needs::Cluster);
  scenario.model.reset();
  const analysis::CollectiveRun chosen = chosen_collective(request, scenario);
  const analysis::CollectiveResult result = [&] {
    ProgressBar bar("Building the cluster");
    sim::ReplayOptions options{.fold = !request.no_fold, .algorithm = chosen.algorithm};
    bar.watch(options);
    return analysis::simulate_collective(scenario, chosen.kind, chosen.bytes, options);
  }();
  warn(result.warnings);
  request.scenario.json ? print_json(to_json(result)) : print(collective_summary(scenario, result));
}

}  // namespace

Action collective_command(Arguments& arguments) {
  const auto request = std::make_shared<CollectiveRequest>();
  request->scenario.declare(arguments);
  arguments.optional("--op", request->kind, join(all_names<workloads::CollectiveKind>()));
  arguments.optional("--bytes", request->bytes, "The whole buffer, as in nccl-tests, such as 1GiB");
  arguments.optional("--algorithm", request->algorithm, join(all_names<sim::Algorithm>()));
  arguments.flag("--no-fold", request->no_fold, "Replay every rank and link (slower)");
  arguments.example("lockstep collective examples/llama3-405b-16k.json --op all_reduce --bytes 1GiB");
  return [=] { execute(*request); };
}

}  // namespace lockstep::cli
