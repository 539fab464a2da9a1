#include <memory>
#include <nlohmann/json.hpp>

#include "analysis/scenario/schema.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console/output.hpp"

namespace lockstep::cli {

Action schema_command(Arguments& arguments) {
  const auto text = std::make_shared<bool>();
  const auto json = std::make_shared<bool>();
  arguments.flag("--text", *text, "Print tables of the keys for people, in Markdown");
  arguments.flag("--json", *json, "Print the JSON Schema, which is the default");
  arguments.example("lockstep schema > scenario.schema.json");
  return [=] {
    if (*text && *json) {
      throw InputError("--text and --json exclude each other; give one");
    }
    *text ? print(analysis::key_reference()) : print_json(analysis::scenario_schema());
  };
}

}  // namespace lockstep::cli
