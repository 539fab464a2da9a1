// lockstep export: a scenario's model and plan in the words of a framework.
#include "analysis/exports/export.hpp"

#include <memory>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/option_value.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "cli/console/output.hpp"
#include "common/names.hpp"

namespace lockstep::cli {
namespace {

struct ExportRequest {
  ScenarioArguments scenario;
  std::string target;
};

void execute(const ExportRequest& request) {
  const auto target = option_value("--to", [&] { return from_name<analysis::ExportTarget>(request.target); });
  const analysis::ExportedJob job = export_job(resolve(request.scenario.source()), target);
  warn(job.warnings);
  if (request.scenario.json) {
    print_json({{"format_version", analysis::format_version},
                {"to", name_of(target)},
                {"text", job.text},
                {"warnings", job.warnings}});
  } else {
    print(job.text);
  }
}

}  // namespace

Action export_command(Arguments& arguments) {
  const auto request = std::make_shared<ExportRequest>();
  request->scenario.declare(arguments);
  arguments.required("--to", request->target, "megatron for a launch script, or torchtitan for its TOML");
  arguments.example("lockstep export plans/winner.json --to megatron > train.sh");
  return [=] { execute(*request); };
}

}  // namespace lockstep::cli
