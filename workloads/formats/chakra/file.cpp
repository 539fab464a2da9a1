#include "workloads/formats/chakra/file.hpp"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "chakra.pb.h"
#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace lockstep::workloads::chakra {
namespace {

namespace wire = chakra_wire;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

/// The version that ASTRA-sim's example traces carry.
constexpr const char* schema_version = "0.0.4";

/// Each number is written with the type that it has in ASTRA-sim's examples.
struct NumberAttribute {
  std::string_view name;
  std::optional<double> Node::*member;
  wire::Attribute::ValueCase written_as;
};

constexpr std::array<NumberAttribute, 9> number_attributes = {{
    {"num_ops", &Node::num_ops, wire::Attribute::kAsInt64},
    {"tensor_size", &Node::tensor_size, wire::Attribute::kAsUint64},
    {"comm_type", &Node::comm_type, wire::Attribute::kAsInt64},
    {"comm_size", &Node::comm_size, wire::Attribute::kAsInt64},
    {"comm_src", &Node::comm_src, wire::Attribute::kAsInt32},
    {"comm_dst", &Node::comm_dst, wire::Attribute::kAsInt32},
    {"comm_tag", &Node::comm_tag, wire::Attribute::kAsInt32},
    {"lockstep_load", &Node::lockstep_load, wire::Attribute::kAsDouble},
    {"lockstep_sent_load", &Node::lockstep_sent_load, wire::Attribute::kAsDouble},
}};

std::string gunzip(std::string_view bytes, const std::string& source) {
  constexpr int gzip_format = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + gzip_format) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());

  std::string plain;
  std::array<char, 1 << 16> piece;
  for (int status = Z_OK; status != Z_STREAM_END || stream.avail_in > 0;) {
    if (status == Z_STREAM_END) {
      inflateReset(&stream);  // Gzip files may be concatenated.
    }
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      throw InputError(fmt::format("{}, byte {}: the gzip data is {}; copy the file again", source,
                                   bytes.size() - stream.avail_in,
                                   status == Z_BUF_ERROR ? "truncated" : "corrupt"));
    }
    plain.append(piece.data(), piece.size() - stream.avail_out);
    if (std::ssize(plain) > limits::trace_file_bytes) {
      throw InputError(fmt::format("{}: it unpacks past the limit of {}; trace a single step", source,
                                   exact(Bytes{limits::trace_file_bytes})));
    }
  }
  return plain;
}

/// Tools disagree about the types of numbers, so any will do.
double number_in(const wire::Attribute& attribute) {
  // Every alternative but the one that is set reads as zero.
  const auto sum = [](auto... values) { return (static_cast<double>(values) + ...); };
  const double number =
      sum(attribute.as_double(), attribute.as_float(), attribute.as_int32(), attribute.as_int64(),
          attribute.as_uint32(), attribute.as_uint64(), attribute.as_sint32(), attribute.as_sint64(),
          attribute.as_fixed32(), attribute.as_fixed64(), attribute.as_sfixed32(), attribute.as_sfixed64(),
          attribute.as_bool());
  const wire::Attribute::ValueCase held = attribute.value_case();
  if (held == wire::Attribute::kAsText || held == wire::Attribute::kAsFlags ||
      held == wire::Attribute::VALUE_NOT_SET) {
    throw InputError(fmt::format("{} must be a number", attribute.name()));
  }
  const bool in_range = number >= 0 && number <= Range::largest;
  if (!std::isfinite(number) || (!in_range && attribute.name() != "comm_tag")) {
    throw InputError(
        fmt::format("{} is {}; it must be from 0 to {}", attribute.name(), number, Range::largest));
  }
  return number;
}

void read_attribute(const wire::Attribute& attribute, Node& node) {
  const std::string_view name = attribute.name();
  if (name == "is_cpu_op") {
    node.is_cpu_op = number_in(attribute) != 0;
  } else if (name == "pg_name") {
    const bool is_text = attribute.value_case() == wire::Attribute::kAsText;
    node.pg_name = is_text ? attribute.as_text() : fmt::format("{:.0f}", number_in(attribute));
  } else if (name == "lockstep_op") {
    node.lockstep_op = attribute.as_text();
  } else if (name == "rf_id") {
    node.from_pytorch = true;
  } else if (name == "involved_dim") {
    const auto& involved = attribute.as_flags().values();
    node.skips_dimensions = std::find(involved.begin(), involved.end(), false) != involved.end();
  }
  for (const NumberAttribute& known : number_attributes) {
    if (known.name == name) {
      node.*known.member = number_in(attribute);
    }
  }
}

/// The node keeps its storage, as a trace has millions of them.
void read_node(const wire::Node& message, Node& node) {
  static const Node blank;
  node = blank;
  node.id = message.id();
  node.name = message.name();
  if (message.type() < 0 || message.type() > static_cast<int>(NodeType::Collective)) {
    throw InputError(fmt::format("its type is {}, but Chakra's types are 0 to 7", message.type()));
  }
  node.type = static_cast<NodeType>(message.type());
  node.ctrl_deps.assign(message.control_dependencies().begin(), message.control_dependencies().end());
  node.data_deps.assign(message.data_dependencies().begin(), message.data_dependencies().end());
  node.duration_micros = message.duration_micros();
  if (node.type == NodeType::Metadata) {
    wire::Arguments inputs;
    node.inputs = inputs.ParseFromString(message.inputs()) ? inputs.values() : "";
  }
  for (const wire::Attribute& attribute : message.attributes()) {
    read_attribute(attribute, node);
  }
}

Header read_header(const wire::Header& message) {
  Header header;
  for (const wire::Attribute& attribute : message.attributes()) {
    if (attribute.name() == "lockstep_ranks") {
      header.lockstep_ranks = number_in(attribute);
    } else if (attribute.name() == "lockstep_nodes") {
      header.lockstep_nodes = number_in(attribute);
    }
  }
  return header;
}

/// Reads the message at the start of `bytes`, which follows its length, and returns the bytes that it took.
size_t read_message(std::string_view bytes, google::protobuf::MessageLite& message) {
  CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  std::uint64_t length = 0;
  if (!input.ReadVarint64(&length)) {
    throw InputError("a message should start here; the file is empty, truncated or corrupt");
  }
  const auto start = static_cast<size_t>(input.CurrentPosition());
  if (length > bytes.size() - start) {
    throw InputError(
        fmt::format("a message of {} bytes starts here, but only {} remain; the file is truncated "
                    "or corrupt",
                    length, bytes.size() - start));
  }
  if (!message.ParseFromArray(bytes.data() + start, static_cast<int>(length))) {
    throw InputError("this is not a Chakra message; the file is corrupt, or of another format");
  }
  return start + length;
}

void append_message(const google::protobuf::MessageLite& message, std::string& bytes) {
  std::array<std::uint8_t, 10> length{};
  std::uint8_t* const end = CodedOutputStream::WriteVarint64ToArray(message.ByteSizeLong(), length.data());
  bytes.append(reinterpret_cast<const char*>(length.data()), end - length.data());
  message.AppendToString(&bytes);
}

wire::Attribute& add_attribute(auto& message, std::string_view name) {
  wire::Attribute& attribute = *message.add_attributes();
  attribute.set_name(name.data(), name.size());
  return attribute;
}

void write_number(double number, wire::Attribute::ValueCase type, wire::Attribute& attribute) {
  const std::int64_t whole = std::llround(std::min(number, Range::largest));
  if (type == wire::Attribute::kAsDouble) {
    attribute.set_as_double(number);
  } else if (type == wire::Attribute::kAsInt32) {
    attribute.set_as_int32(static_cast<std::int32_t>(whole));
  } else if (type == wire::Attribute::kAsInt64) {
    attribute.set_as_int64(whole);
  } else {
    attribute.set_as_uint64(whole);
  }
}

}  // namespace

Header decode(std::string_view bytes, const std::string& source,
              const std::function<void(const Node&)>& visit) {
  DecodedNodes decoded;
  return decode(bytes, source, decoded, [&](const Node& node, bool /*is_same*/) { visit(node); });
}

Header decode(std::string_view bytes, const std::string& source, DecodedNodes& decoded,
              const std::function<void(const Node&, bool is_same)>& visit) {
  const bool gzipped = bytes.starts_with("\x1f\x8b");
  const std::string unpacked = gzipped ? gunzip(bytes, source) : "";
  if (gzipped) {
    bytes = unpacked;
  }

  size_t position = 0;
  wire::Node message;
  const Node* current = nullptr;
  try {
    wire::Header header_message;
    position = read_message(bytes, header_message);
    const Header header = read_header(header_message);
    size_t nodes = 0;
    for (; position < bytes.size(); ++nodes) {
      if (nodes == decoded.nodes.size()) {
        decoded.nodes.emplace_back();
        decoded.messages.emplace_back();
      }
      std::string& known = decoded.messages[nodes];
      const bool is_same = !known.empty() && bytes.substr(position).starts_with(known);
      if (!is_same) {
        known = bytes.substr(position, read_message(bytes.substr(position), message));
      }
      current = &decoded.nodes[nodes];
      if (!is_same) {
        read_node(message, decoded.nodes[nodes]);
      }
      visit(*current, is_same);
      current = nullptr;
      position += known.size();
    }
    decoded.nodes.resize(nodes);
    decoded.messages.resize(nodes);
    if (header.lockstep_nodes > static_cast<double>(nodes)) {
      throw InputError(
          fmt::format("the file ends after {} of its {} nodes, so it is truncated (if nodes were "
                      "removed on purpose, remove lockstep_nodes from its header)",
                      nodes, *header.lockstep_nodes));
    }
    return header;
  } catch (const InputError& error) {
    const std::string named =
        current != nullptr ? fmt::format(", node {} {}", current->id, quote(current->name)) : "";
    throw InputError(fmt::format("{}, {}byte {}{}: {}", source, gzipped ? "unpacked " : "", position, named,
                                 error.what()));
  }
}

void append(const Header& header, std::string& bytes) {
  wire::Header message;
  message.set_version(schema_version);
  if (header.lockstep_ranks) {
    write_number(*header.lockstep_ranks, wire::Attribute::kAsInt64, add_attribute(message, "lockstep_ranks"));
  }
  if (header.lockstep_nodes) {
    write_number(*header.lockstep_nodes, wire::Attribute::kAsInt64, add_attribute(message, "lockstep_nodes"));
  }
  append_message(message, bytes);
}

void append(const Node& node, std::string& bytes) {
  wire::Node message;
  message.set_id(node.id);
  message.set_name(node.name);
  message.set_type(static_cast<int>(node.type));
  message.mutable_control_dependencies()->Add(node.ctrl_deps.begin(), node.ctrl_deps.end());
  message.mutable_data_dependencies()->Add(node.data_deps.begin(), node.data_deps.end());
  message.set_duration_micros(node.duration_micros);
  if (!node.inputs.empty()) {
    wire::Arguments inputs;
    inputs.set_values(node.inputs);
    message.set_inputs(inputs.SerializeAsString());
  }
  add_attribute(message, "is_cpu_op").set_as_bool(node.is_cpu_op);
  for (const NumberAttribute& known : number_attributes) {
    if (const std::optional<double>& number = node.*known.member) {
      write_number(*number, known.written_as, add_attribute(message, known.name));
    }
  }
  if (!node.pg_name.empty()) {
    add_attribute(message, "pg_name").set_as_text(node.pg_name);
  }
  if (!node.lockstep_op.empty()) {
    add_attribute(message, "lockstep_op").set_as_text(node.lockstep_op);
  }
  append_message(message, bytes);
}

}  // namespace lockstep::workloads::chakra
