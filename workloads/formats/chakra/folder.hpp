// Finds the files of a Chakra trace, and the process groups that its collectives name.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lockstep::workloads::chakra {

struct Files {
  std::string folder;
  /// What the files' names have before the rank.
  std::string prefix;
  std::vector<std::string> of_rank;
};

/// `path` is a folder, one rank's file, or a prefix as ASTRA-sim takes it ("runs/gpt" for runs/gpt.0.et).
/// Returns nothing if there are no such files. Throws InputError if a rank is missing, or if the folder
/// holds several traces.
std::optional<Files> find_files(const std::string& path);

/// The ranks of each pg_name. An empty list stands for every rank.
using ProcessGroups = std::map<std::string, std::vector<int>>;

/// Reads the JSON file beside the ranks' files that maps names to lists of ranks, if there is one.
ProcessGroups read_group_file(const Files& files);

/// The groups that PyTorch lists in the inputs of a metadata node; none for any other such node.
ProcessGroups pytorch_groups(const std::string& inputs, int ranks);

}  // namespace lockstep::workloads::chakra
