// The program's commands.
#pragma once

#include "cli/commands/command.hpp"

namespace lockstep::cli {

Action run_command(Arguments& arguments);
Action collective_command(Arguments& arguments);
Action topology_command(Arguments& arguments);
Action model_command(Arguments& arguments);
Action trace_command(Arguments& arguments);
Action replay_command(Arguments& arguments);
Action import_command(Arguments& arguments);
Action export_command(Arguments& arguments);
Action profile_command(Arguments& arguments);
Action sweep_command(Arguments& arguments);
Action search_command(Arguments& arguments);
Action advise_command(Arguments& arguments);
Action design_command(Arguments& arguments);
Action plot_command(Arguments& arguments);
Action validate_command(Arguments& arguments);
Action calibrate_command(Arguments& arguments);
Action list_command(Arguments& arguments);
Action schema_command(Arguments& arguments);

}  // namespace lockstep::cli
