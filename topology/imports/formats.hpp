// Tells the format of a cluster's dump from its content.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "topology/imports/node_matrix.hpp"
#include "topology/imports/survey.hpp"

namespace lockstep::topology {

using FabricReader = void (*)(std::string_view text, const std::string& source, Survey& survey);

/// By the first line that is neither a comment nor a tool's warning. Throws InputError if none fits.
FabricReader reader_for(const std::string& text, const std::string& source);

/// Whether the text is what Slurm or one of InfiniBand's tools writes about a fabric.
bool is_fabric_dump(const std::string& text);

/// The file, and those that it includes.
std::vector<std::string> files_of_fabric(const std::string& path);

/// Nothing unless the fabric is a file that describes a node, and can be read.
std::optional<NodeMatrix> node_in_file(const FabricSpec& spec);

}  // namespace lockstep::topology
