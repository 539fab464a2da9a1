// The lines of a job's output, as its program printed them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// Drops a terminal's colours, and the tags that launchers put before each line: " 0:" from srun,
/// "[1,0]<stdout>:" from mpirun, and "[default0]:" or "[rank0]:" from torchrun. No-break spaces become
/// spaces.
std::vector<std::string> log_lines(std::string_view text);

}  // namespace lockstep
