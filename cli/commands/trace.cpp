#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/step/trace_export.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_value.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::cli {

namespace {

struct TraceRequest {
  ScenarioArguments scenario;
  std::string out;
  std::string format = "native";
};

std::string summary(const analysis::TraceExport& exported, const std::string& folder) {
  return columns(
      {{"Trace", fmt::format("{} ({}, {})", folder, name_of(exported.format), pretty(exported.size))},
       {"Ranks", with_commas(exported.ranks)},
       {"Distinct programs", with_commas(exported.programs)},
       {"Operations", with_commas(exported.operations)}},
      "ll");
}

void execute(const TraceRequest& request) {
  const auto format =
      option_value("--format", [&] { return from_name<workloads::TraceFormat>(request.format); });
  const analysis::Scenario scenario = analysis::resolve(request.scenario.source());
  const analysis::TraceExport exported = [&] {
    ProgressBar bar("Writing");
    return analysis::export_trace(scenario, format, request.out, bar.progress());
  }();
  warn(exported.warnings);
  request.scenario.json ? print_json(to_json(exported))
                        : print(scenario_heading(scenario) + "\n" + summary(exported, request.out));
}

}  // namespace

Action trace_command(Arguments& arguments) {
  const auto request = std::make_shared<TraceRequest>();
  request->scenario.declare(arguments);
  arguments.required("--out", request->out, "The folder to write");
  arguments.optional("--format", request->format, join(all_names<workloads::TraceFormat>()));
  arguments.example("lockstep trace examples/two-fabrics.json --out moe");
  return [=] { execute(*request); };
}

}  // namespace lockstep::cli
