// What a file says about a fabric, by name, before it is numbered. Every format is read into one of these.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "topology/network/fabric.hpp"

namespace lockstep::topology {

/// In one entry of a graph's file.
constexpr int most_parallel_cables = 65536;

/// Names match in any letter case. Mistakes throw an InputError without a place, which the reader adds.
class Survey {
 public:
  /// `spec` and `nodes` supply what the file leaves out.
  Survey(const FabricSpec& spec, const Nodes& nodes) : spec_(spec), nodes_(nodes) {}

  const FabricSpec& spec() const { return spec_; }
  const Nodes& nodes() const { return nodes_; }
  /// What was assumed.
  Warnings& notes() { return notes_; }

  /// Each returns a number, counted from 0. Nodes keep theirs in the fabric.
  int add_switch(const std::string& name);
  int add_node(const std::string& name);
  /// The nodes that are added from now on are in another of Slurm's blocks.
  void start_block() { block_starts_.push_back(static_cast<int>(nics_of_node_.size())); }
  std::optional<int> find_switch(std::string_view name) const { return switches_.find(name); }
  std::optional<int> find_node(std::string_view name) const { return node_names_.find(name); }

  /// A cable without a rate runs at the cluster's NIC rate.
  void add_nics(int node, int to_switch, std::optional<ByteRate> rate, int count = 1);
  void add_cables(int one_switch, int other_switch, std::optional<ByteRate> rate, int count = 1);
  /// Either of the above, whichever the two names call for.
  void join(const std::string& one, const std::string& other, std::optional<ByteRate> rate, int count = 1);

  bool has_switch_cables() const { return !cables_.empty(); }

  /// Notes the settings that a file which lists every cable leaves without effect.
  void note_that_cables_are_listed();

  /// A switch's level is its distance from the nearest switch with NICs.
  Fabric assemble() const;

 private:
  class Names {
   public:
    int add(const std::string& name, const char* what);
    std::optional<int> find(std::string_view name) const;
    const std::vector<std::string>& all() const { return names_; }

   private:
    std::vector<std::string> names_;
    std::unordered_map<std::string, int> numbers_;
  };

  ByteRate rate_or_assumed(std::optional<ByteRate> rate, int count);
  std::vector<int> levels() const;
  void note_nics(Fabric& fabric) const;

  const FabricSpec& spec_;
  const Nodes& nodes_;
  Names switches_;
  Names node_names_;
  std::vector<std::vector<NicPort>> nics_of_node_;
  std::vector<int> block_starts_;
  std::vector<Cable> cables_;
  bool lists_cables_ = false;
  size_t all_cables_ = 0;
  size_t cables_without_rate_ = 0;
  Warnings notes_;
};

using lockstep::at_place;

/// "fabric.conf, line 7"
std::string line_of(const std::string& source, size_t line);

// The formats. `source` names the file in messages.
void read_slurm(std::string_view text, const std::string& source, Survey& survey);
void read_ibnetdiscover(std::string_view text, const std::string& source, Survey& survey);
void read_ib_ports(std::string_view text, const std::string& source, Survey& survey);
void read_slurm_yaml(std::string_view text, const std::string& source, Survey& survey);
void read_node_matrix(std::string_view text, const std::string& source, Survey& survey);
void read_json_graph(std::string_view text, const std::string& source, Survey& survey);
void read_graphml(std::string_view text, const std::string& source, Survey& survey);

}  // namespace lockstep::topology
