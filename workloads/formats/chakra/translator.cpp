#include "workloads/formats/chakra/translator.hpp"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/input/json.hpp"
#include "common/text.hpp"
#include "workloads/formats/chakra/graph.hpp"
#include "workloads/formats/native/operation_line.hpp"

namespace lockstep::workloads::chakra {
namespace {

struct Equivalent {
  CollectiveKind kind;
  /// Null if it is the same collective.
  const char* difference = nullptr;
};

/// In the order of CommType. A rooted collective becomes one whose busiest link carries the same bytes.
constexpr std::array<Equivalent, 10> equivalents = {{
    {CollectiveKind::AllReduce},
    {CollectiveKind::Broadcast, "a reduce, simulated as a broadcast"},
    {CollectiveKind::AllGather},
    {CollectiveKind::AllGather, "a gather, simulated as an all-gather"},
    {CollectiveKind::ReduceScatter, "a scatter, simulated as a reduce-scatter"},
    {CollectiveKind::Broadcast},
    {CollectiveKind::AllToAll},
    {CollectiveKind::ReduceScatter},
    {CollectiveKind::ReduceScatter},
    {CollectiveKind::AllReduce},
}};

/// PyTorch records the host's call of a collective as a collective node too.
bool communicates(const Node& node) {
  return node.type >= NodeType::Send && !node.is_cpu_op;
}

bool lacks_peer(const Node& node) {
  return communicates(node) && node.type != NodeType::Collective &&
         !(node.type == NodeType::Send ? node.comm_dst : node.comm_src);
}

/// Kernels' names can be C++ signatures of several kilobytes.
std::string readable_name(const std::string& name) {
  std::string text = is_utf8(name) ? name : decode_text(name);
  size_t length = 120;
  if (text.size() <= length) {
    return text;
  }
  const auto continues_a_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (continues_a_character(text[length])) {
    --length;
  }
  return text.substr(0, length) + "...";
}

/// Everything that the translation depends on.
void write_key(const Node& node, std::string& key) {
  const bool exported = !node.lockstep_op.empty();
  const std::array<double, 8> numbers = {static_cast<double>(node.type),
                                         static_cast<double>(lacks_peer(node)),
                                         static_cast<double>(node.is_cpu_op),
                                         static_cast<double>(node.name.size()),
                                         node.comm_type.value_or(-1),
                                         exported ? 0 : static_cast<double>(node.duration_micros),
                                         exported ? 0 : node.num_ops.value_or(0),
                                         exported ? 0 : node.tensor_size.value_or(0)};
  key.assign(reinterpret_cast<const char*>(numbers.data()), sizeof(numbers));
  key.append(node.name).append(node.lockstep_op);
}

}  // namespace

CommType comm_type_of(const Node& node) {
  if (!node.comm_type) {
    throw InputError("the collective has no comm_type attribute");
  }
  if (*node.comm_type >= equivalents.size()) {
    throw InputError(fmt::format("comm_type is {}, but Chakra's collectives are 0 to 9", *node.comm_type));
  }
  return static_cast<CommType>(static_cast<int>(*node.comm_type));
}

Translator::Translator(bool peers_known) : peers_known_(peers_known) {
  names_.streams.add(Trace{}.streams[main_stream]);
}

int Translator::translate(const Node& node) {
  write_key(node, key_);
  const auto [known, is_new] = operation_of_key_.try_emplace(key_, static_cast<int>(operations_.size()));
  if (is_new) {
    Operation operation = node.lockstep_op.empty() ? foreign_operation(node) : exported_operation(node);
    operation.name = node.name.empty() ? kind_name(operation) : readable_name(node.name);
    operations_.push_back(std::move(operation));
  }
  if (node.lockstep_op.empty()) {
    note_assumptions(node);
  }
  return known->second;
}

int Translator::translate(const Node& node, std::optional<int> known) {
  if (known && node.lockstep_op.empty()) {
    note_assumptions(node);
  }
  return known ? *known : translate(node);
}

Operation Translator::exported_operation(const Node& node) {
  Problems problems;
  const Json line = parse_json(node.lockstep_op, "lockstep_op");
  Operation operation = read_operation(line, names_, "lockstep_op", problems);
  if (std::holds_alternative<Call>(operation.action) || !operation.after.empty() || operation.signals) {
    problems.add("lockstep_op", "it can hold no call and no events");
  }
  problems.throw_if_any();
  return operation;
}

Operation Translator::kernel(const Node& node, const std::string& stream) {
  Operation operation;
  const Bytes bytes{node.tensor_size.value_or(0)};
  if (node.duration_micros > 0) {
    operation.action = Compute{Timed{static_cast<double>(node.duration_micros) * microsecond}};
  } else if (node.type == NodeType::Load || node.type == NodeType::Store) {
    operation.action = Compute{HostCopy{bytes}};
  } else if (node.type == NodeType::Compute && !node.is_cpu_op &&
             node.num_ops.value_or(0) + bytes.value > 0) {
    operation.action = Compute{Work{node.num_ops.value_or(0), bytes}};
  } else {
    return operation;
  }
  operation.stream = names_.streams.index_of(stream);
  return operation;
}

Operation Translator::foreign_operation(const Node& node) {
  if (node.type == NodeType::Invalid || node.type == NodeType::Metadata) {
    return {};
  }
  if (node.is_cpu_op) {
    return kernel(node, "host");
  }
  if (!communicates(node)) {
    return kernel(node, node.type == NodeType::Compute ? Trace{}.streams[main_stream] : "copies");
  }
  Operation operation{.stream = stream_of_group};
  if (!peers_known_ || lacks_peer(node)) {
    operation = kernel(node, "communication");
  } else if (node.type == NodeType::Send) {
    operation.action = Send{};
  } else if (node.type == NodeType::Receive) {
    operation.action = Receive{};
  } else {
    operation.action = Collective{equivalents[static_cast<size_t>(comm_type_of(node))].kind};
  }
  operation.purpose = Purpose::OtherComm;
  return operation;
}

void Translator::note_assumptions(const Node& node) {
  const bool has_amount = node.duration_micros > 0 || node.num_ops || node.tensor_size;
  if (node.type == NodeType::Compute && !has_amount) {
    note("no duration, num_ops or tensor_size, so no time was counted");
  } else if (communicates(node) && !peers_known_) {
    note(
        "communication in a trace of one rank, so the recorded duration was kept and the network plays no "
        "part; add the other ranks' files to simulate it");
  } else if (lacks_peer(node)) {
    note(
        "a send or a receive that names no peer, in a group of more than two, so the recorded duration was "
        "kept");
  } else if (communicates(node) && node.type == NodeType::Collective) {
    if (const char* difference = equivalents[static_cast<size_t>(comm_type_of(node))].difference) {
      note(difference);
    }
    if (node.skips_dimensions) {
      note(
          "involved_dim leaves out a dimension, but the collective ran over its whole group; name the "
          "ranks with pg_name and a group file");
    }
  }
}

void Translator::report(Warnings& warnings) const {
  for (const auto& [what, nodes] : notes_) {
    warnings.push_back(fmt::format("{} Chakra node{}: {}", with_commas(nodes), nodes == 1 ? "" : "s", what));
  }
}

}  // namespace lockstep::workloads::chakra
