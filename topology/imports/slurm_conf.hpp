// The syntax of Slurm's topology.conf, for the tree and block plugins, as topology.conf(5) defines it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors.hpp"

namespace lockstep::topology {

struct SlurmSwitch {
  size_t line = 0;
  std::string name;
  /// Hostlists of its children.
  std::string nodes;
  std::string switches;
  /// The file that has its line, which may be an included one.
  std::string source;
};

struct SlurmConf {
  /// A block counts as a leaf switch. The larger blocks that BlockSizes forms, and one over all, are added.
  std::vector<SlurmSwitch> switches;
  bool has_blocks = false;
  bool has_link_speeds = false;
  std::vector<std::string> included_files;
  Warnings notes;
};

/// Also reads what `scontrol show topology` prints. An included file's path is relative to `source`. Throws
/// an InputError with the file and the line.
SlurmConf parse_slurm_conf(std::string_view text, const std::string& source);

/// The default one of the topologies in a topology.yaml.
SlurmConf parse_slurm_yaml(std::string_view text, const std::string& source);

/// Gathers the switches or the blocks of either file.
class SlurmConfBuilder {
 public:
  void add(SlurmSwitch entry, bool is_block);
  /// A list such as "18,72".
  void set_block_sizes(const std::string& list);
  SlurmConf finish();

  SlurmConf conf;

 private:
  void add_larger_blocks();

  /// The base blocks in a block of each larger size.
  std::optional<std::vector<double>> larger_blocks_;
};

}  // namespace lockstep::topology
