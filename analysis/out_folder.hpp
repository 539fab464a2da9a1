// The folder that --out names. It holds the results of one command, and nothing of an earlier one.
#pragma once

#include <string>
#include <vector>

#include "common/input/files.hpp"

namespace lockstep::analysis {

enum class FolderKind { Run, Study, Validation, Profile };

/// Creates the folder. Throws InputError if it cannot be written, or if it holds results of another kind.
void claim_folder(const std::string& folder, FolderKind kind);

/// Writes all of `files`, whose paths are relative to the folder, or none. It then removes the other files
/// of the results that they replace, with the figures drawn from those. Users' own files stay.
void replace_results(const std::string& folder, FolderKind kind, std::vector<FileToWrite> files);

}  // namespace lockstep::analysis
