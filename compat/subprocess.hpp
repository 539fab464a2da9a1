// Release 0.1's names for running other programs.
#pragma once

#include "common/process/subprocess.hpp"

namespace lockstep::analysis {

using lockstep::ProgramOutput;
using lockstep::run_program;
using lockstep::shell_word;

}  // namespace lockstep::analysis
