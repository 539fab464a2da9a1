// What each Chakra node means as an operation. docs/traces.md has the table.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/errors.hpp"
#include "workloads/formats/chakra/file.hpp"
#include "workloads/formats/native/trace_names.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads::chakra {

class Translator {
 public:
  /// With `peers_known` false, communication cannot be simulated and keeps its recorded duration.
  explicit Translator(bool peers_known);

  /// The position in `operations` of what the node does, apart from its peers and size. Throws InputError
  /// if an attribute is missing.
  int translate(const Node& node);
  /// `known` is what it has returned for an equal node, if anything.
  int translate(const Node& node, std::optional<int> known);

  /// Counts a node for which something had to be assumed. `what` follows "12 Chakra nodes: ".
  void note(const std::string& what, double nodes = 1) { notes_[what] += nodes; }
  void report(Warnings& warnings) const;

  const std::vector<Operation>& operations() const { return operations_; }
  const TraceNames& names() const { return names_; }

 private:
  Operation exported_operation(const Node& node);
  Operation foreign_operation(const Node& node);
  Operation kernel(const Node& node, const std::string& stream);
  void note_assumptions(const Node& node);

  bool peers_known_;
  TraceNames names_;
  std::vector<Operation> operations_;
  /// Ranks and layers repeat the same few nodes.
  std::unordered_map<std::string, int> operation_of_key_;
  /// Scratch space.
  std::string key_;
  std::map<std::string, double> notes_;
};

/// Throws InputError if the node has none, or one that Chakra does not define.
CommType comm_type_of(const Node& node);

}  // namespace lockstep::workloads::chakra
