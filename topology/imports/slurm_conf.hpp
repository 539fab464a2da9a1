// The syntax of Slurm's topology.conf, for the tree and block plugins, as topology.conf(5) defines it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::topology {

struct SlurmSwitch {
  size_t line = 0;
  std::string name;
  /// Hostlists of its children.
  std::string nodes;
  std::string switches;
};

struct SlurmConf {
  /// A block counts as a leaf switch. The larger blocks that BlockSizes forms, and one over all, are added.
  std::vector<SlurmSwitch> switches;
  bool has_blocks = false;
  bool has_link_speeds = false;
};

/// Throws an InputError with `source` and the line.
SlurmConf parse_slurm_conf(std::string_view text, const std::string& source);

}  // namespace lockstep::topology
