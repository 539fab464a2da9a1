// Finds the command that the arguments name, runs it, and reports its failure.
#pragma once

namespace lockstep::cli {

/// Returns the exit status: 0 when done, 2 for bad input, 1 for a run that cannot finish.
int run_command_line(int argc, char** argv);

}  // namespace lockstep::cli
