// How many GPUs a script asks for, of Slurm and of torchrun, mpirun or deepspeed.
#pragma once

#include <string>

#include "analysis/imports/draft.hpp"
#include "analysis/shell/reading.hpp"

namespace lockstep::analysis {

/// The words of a script's #SBATCH lines.
shell::Words sbatch_options(const std::string& script);

/// The variables that Slurm sets for a job with these options.
shell::Variables slurm_environment(const shell::Words& sbatch);

/// States the cluster's size. `launcher` is the words of a command before its Python program.
void read_launchers(const shell::Words& sbatch, const shell::Command& launcher, const shell::Gaps& gaps,
                    Draft& draft);

/// The end of a message about a value that depends on a gap.
std::string because_of(const shell::Gap& gap);

}  // namespace lockstep::analysis
