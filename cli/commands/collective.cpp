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
  std::string algorithm = "auto";
  bool no_fold = false;
};

Bytes buffer_size(const std::string& text) {
  const Bytes size = parse_bytes(text);
  if (size.value < 0 || size.value > Range::largest) {
    throw InputError(fmt::format("{} must be between 0B and {}", quote(text), exact(Bytes{Range::largest})));
  }
  return size;
}

std::string summary(const analysis::Scenario& scenario, const analysis::CollectiveResult& result) {
  return fmt::format("{} of {} on {}\n", name_of(result.kind), pretty(result.bytes),
                     scenario_heading(scenario)) +
         columns({{"Time", pretty(result.time)},
                  {"Algorithm", name_of(result.algorithm)},
                  {"Algorithm bandwidth", pretty(result.algorithm_bandwidth)},
                  {"Bus bandwidth", pretty(result.bus_bandwidth)}},
                 "ll") +
         network_summary(result.diagnosis);
}

void execute(const CollectiveRequest& request) {
  const auto kind = option_value("--op", [&] { return from_name<workloads::CollectiveKind>(request.kind); });
  const Bytes bytes = option_value("--bytes", [&] { return buffer_size(request.bytes); });
  const auto algorithm =
      option_value("--algorithm", [&] { return from_name<sim::Algorithm>(request.algorithm); });
  analysis::Scenario scenario = analysis::resolve(request.scenario.source(), analysis::Needs::Cluster);
  scenario.model.reset();
  const analysis::CollectiveResult result = analysis::simulate_collective(
      scenario, kind, bytes, {.fold = !request.no_fold, .algorithm = algorithm});
  warn(result.warnings);
  request.scenario.json ? print_json(to_json(result)) : print(summary(scenario, result));
}

}  // namespace

Action collective_command(Arguments& arguments) {
  const auto request = std::make_shared<CollectiveRequest>();
  request->scenario.declare(arguments);
  arguments.required("--op", request->kind, join(all_names<workloads::CollectiveKind>()));
  arguments.required("--bytes", request->bytes, "The whole buffer, as in nccl-tests, such as 1GiB");
  arguments.optional("--algorithm", request->algorithm, join(all_names<sim::Algorithm>()));
  arguments.flag("--no-fold", request->no_fold, "Replay every rank and link (slower)");
  arguments.example("lockstep collective examples/llama3-405b-16k.json --op all_reduce --bytes 1GiB");
  return [=] { execute(*request); };
}

}  // namespace lockstep::cli
