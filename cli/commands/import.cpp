// lockstep import: a scenario from the scripts, settings or log of a real run.
#include "analysis/imports/import.hpp"

#include <memory>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/console/output.hpp"

namespace lockstep::cli {
namespace {

struct ImportRequest {
  std::vector<std::string> files;
  std::vector<std::string> settings;
  bool json = false;
};

void execute(const ImportRequest& request) {
  const analysis::ImportedRun run = analysis::import_run(request.files, request.settings);
  for (const std::string& setting : run.not_modelled) {
    warn({"not modelled: " + setting});
  }
  warn(run.warnings);
  print_json(request.json ? to_json(run) : run.source.document());
}

}  // namespace

Action import_command(Arguments& arguments) {
  const auto request = std::make_shared<ImportRequest>();
  arguments.required(
      "files", request->files,
      "A Megatron-LM script or log, NeMo or Megatron-Bridge YAML, torchtitan TOML, or DeepSpeed JSON "
      "with a Hugging Face config.json. A dump of the fabric or of a node may stand beside them");
  arguments.repeated("--set", request->settings,
                     "KEY=VALUE: supply or change a key of the scenario, such as cluster.gpu=h100-sxm");
  arguments.flag("--json", request->json, "Print the measured step and the warnings too, in one JSON object");
  arguments.example("lockstep import train.sh --set cluster.gpu=h100-sxm > scenario.json");
  return [=] { execute(*request); };
}

}  // namespace lockstep::cli
