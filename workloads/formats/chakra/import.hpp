// Reads Chakra execution traces as a Trace.
#pragma once

#include "common/errors.hpp"
#include "common/progress.hpp"
#include "workloads/formats/chakra/folder.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads::chakra {

/// Ranks that do the same with different peers come to share a program, so the replay can fold them.
/// Throws InputError with the file and the position or node.
Trace read_files(const Files& files, Warnings& warnings, const Progress& progress = {});

}  // namespace lockstep::workloads::chakra
