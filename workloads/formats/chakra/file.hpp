// One rank's file of a Chakra execution trace, as plain values. Protobuf and zlib stay behind this header.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::workloads::chakra {

/// Limits on what is read or written. Every node of every rank is held in memory, and takes about 200
/// bytes on disk.
constexpr double most_nodes = 1e7;
constexpr double most_nodes_in_a_file = 1e6;

/// In the order of Chakra's numbers.
enum class NodeType { Invalid, Metadata, Load, Store, Compute, Send, Receive, Collective };
enum class CommType {
  AllReduce,
  Reduce,
  AllGather,
  Gather,
  Scatter,
  Broadcast,
  AllToAll,
  ReduceScatter,
  ReduceScatterBlock,
  Barrier
};

/// Members are named after Chakra's fields and attributes. Numbers are finite and not negative.
struct Node {
  std::uint64_t id = 0;
  std::string name;
  NodeType type = NodeType::Invalid;
  std::vector<std::uint64_t> ctrl_deps;
  std::vector<std::uint64_t> data_deps;
  std::uint64_t duration_micros = 0;
  /// Of a metadata node: PyTorch describes its process groups here.
  std::string inputs;

  bool is_cpu_op = false;
  std::optional<double> num_ops;
  std::optional<double> tensor_size;
  std::optional<double> comm_type;
  std::optional<double> comm_size;
  std::optional<double> comm_src;
  std::optional<double> comm_dst;
  /// Only compared, so it may be negative.
  std::optional<double> comm_tag;
  std::string pg_name;
  /// `involved_dim` leaves out a dimension of ASTRA-sim's network.
  bool skips_dimensions = false;
  /// It has an `rf_id`, as the operators that PyTorch recorded do.
  bool from_pytorch = false;

  /// The operation as a line of the native format, for what Chakra has no field for: the kernel's shape,
  /// the stream and the purpose. Other tools pass over it.
  std::string lockstep_op;
  /// This rank's factors in the loads that the line names.
  std::optional<double> lockstep_load;
  std::optional<double> lockstep_sent_load;
};

/// Lockstep's own files say how much there should be, since a file cut between two nodes looks whole.
struct Header {
  std::optional<double> lockstep_ranks;
  std::optional<double> lockstep_nodes;
};

/// Calls `visit` with each node of a file, which may be gzipped. Throws InputError with `source` and the
/// position if the file is cut short or corrupt; an InputError from `visit` gets the same prefix.
Header decode(std::string_view bytes, const std::string& source,
              const std::function<void(const Node&)>& visit);

/// The nodes of the file that was decoded last. The next rank's are mostly the same, and need not be parsed.
struct DecodedNodes {
  std::deque<Node> nodes;
  /// The bytes of each. Whoever changes a node must clear them.
  std::vector<std::string> messages;
};

/// As above. It also replaces the nodes of `decoded`, and tells `visit` whether each has stayed the same.
Header decode(std::string_view bytes, const std::string& source, DecodedNodes& decoded,
              const std::function<void(const Node&, bool is_same)>& visit);

/// A file is its header and then its nodes.
void append(const Header& header, std::string& bytes);
void append(const Node& node, std::string& bytes);

}  // namespace lockstep::workloads::chakra
