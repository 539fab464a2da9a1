// Chakra traces: the bytes of a file, what nodes become, the order of issue, refusals, and export.
#include <algorithm>

#include "common/input/files.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "workloads/formats/chakra/export.hpp"
#include "workloads/formats/chakra/file.hpp"
#include "workloads/formats/trace_folder.hpp"

namespace lockstep::workloads::chakra {
namespace {

using namespace std::string_literals;
using test::contains;
using test::refusal;
using Ids = std::vector<std::uint64_t>;
using Names = std::vector<std::string>;

Node kernel(std::uint64_t id, const std::string& name, const Ids& after = {}) {
  return {.id = id, .name = name, .type = NodeType::Compute, .data_deps = after, .duration_micros = 100};
}

Node collective(std::uint64_t id, CommType type, double size, const std::string& group = "",
                const Ids& after = {}) {
  return {.id = id,
          .name = "collective " + std::to_string(id),
          .type = NodeType::Collective,
          .data_deps = after,
          .comm_type = static_cast<int>(type),
          .comm_size = size,
          .pg_name = group};
}

Node send(std::uint64_t id, int to, int tag, const Ids& after = {}) {
  return {.id = id,
          .name = "send " + std::to_string(tag),
          .type = NodeType::Send,
          .data_deps = after,
          .comm_size = 1000,
          .comm_dst = to,
          .comm_tag = tag};
}

Node receive(std::uint64_t id, int from, int tag, const Ids& after = {}) {
  return {.id = id,
          .name = "receive " + std::to_string(tag),
          .type = NodeType::Receive,
          .data_deps = after,
          .comm_size = 1000,
          .comm_src = from,
          .comm_tag = tag};
}

std::string file_of(const std::vector<Node>& nodes) {
  std::string bytes;
  append(Header{}, bytes);
  for (const Node& node : nodes) {
    append(node, bytes);
  }
  return bytes;
}

std::vector<Node> nodes_in(const std::string& bytes) {
  std::vector<Node> nodes;
  decode(bytes, "job.0.et", [&](const Node& node) { nodes.push_back(node); });
  return nodes;
}

LoadedTrace imported(const std::vector<std::vector<Node>>& ranks, const std::string& groups = "") {
  const test::ScratchFolder folder;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    folder.write("job." + std::to_string(rank) + ".et", file_of(ranks[rank]));
  }
  if (!groups.empty()) {
    folder.write("any name.json", groups);
  }
  return read_trace(folder.path());
}

std::string refusal_of_nodes(const std::vector<std::vector<Node>>& ranks, const std::string& groups = "") {
  return refusal([&] { imported(ranks, groups); });
}

const std::vector<Operation>& program(const Trace& trace, int rank) {
  return trace.blocks[trace.program_of_rank[rank]].operations;
}

template <class Action>
Names names_of(const Trace& trace, int rank) {
  Names names;
  for (const Operation& operation : program(trace, rank)) {
    if (std::holds_alternative<Action>(operation.action)) {
      names.push_back(operation.name);
    }
  }
  return names;
}

TEST_CASE("Nodes are read by Chakra's field numbers", "[formats]") {
  // An empty header, and then a node: id 3, name "x", type 7, data_deps [1, 2], duration 9, and two
  // attributes: comm_size as the int64 300 (field 9) and comm_type as the uint32 2 (field 11).
  const std::string node =
      "\x08\x03\x12\x01x\x18\x07\x2a\x02\x01\x02\x38\x09"
      "\x52\x0e\x0a\x09"
      "comm_size"
      "\x48\xac\x02"
      "\x52\x0d\x0a\x09"
      "comm_type"
      "\x58\x02";
  const std::vector<Node> nodes = nodes_in("\0"s + static_cast<char>(node.size()) + node);
  REQUIRE(nodes.size() == 1);
  CHECK(nodes[0].id == 3);
  CHECK(nodes[0].name == "x");
  CHECK(nodes[0].type == NodeType::Collective);
  CHECK(nodes[0].data_deps == Ids{1, 2});
  CHECK(nodes[0].duration_micros == 9);
  CHECK(nodes[0].comm_size == 300);
  CHECK(nodes[0].comm_type == 2);
}

TEST_CASE("A gzipped file is unpacked, and refused if it is cut short", "[formats]") {
  // A stored (not compressed) gzip member: an empty header and a node with id 5.
  const std::string gzipped =
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\x03\x01\x04\x00\xfb\xff"
      "\x00\x02\x08\x05\xf5\x75\x73\x9a\x04\x00\x00\x00"s;
  CHECK(nodes_in(gzipped).at(0).id == 5);
  CHECK_THAT(refusal([&] { nodes_in(gzipped.substr(0, 17)); }),
             contains("job.0.et, byte 17") && contains("truncated"));
}

TEST_CASE("A truncated or corrupt file is refused with the position of the message", "[formats]") {
  const size_t second_node = file_of({kernel(1, "a")}).size();
  const std::string whole = file_of({kernel(1, "a"), kernel(2, "b")});
  const std::string place = "job.0.et, byte " + std::to_string(second_node);
  for (size_t length = second_node + 1; length < whole.size(); ++length) {
    REQUIRE_THAT(refusal([&] { nodes_in(whole.substr(0, length)); }),
                 contains(place) && contains("truncated"));
  }
  std::string corrupt = whole;
  corrupt[second_node + 1] = '\x0f';  // No field has wire type 7.
  CHECK_THAT(refusal([&] { nodes_in(corrupt); }), contains(place) && contains("corrupt"));
  CHECK_THAT(refusal([] { nodes_in(""); }), contains("job.0.et, byte 0"));
}

TEST_CASE("Kernels take a duration, or else FLOPs and bytes, in the order of their dependencies",
          "[formats]") {
  const Node work{.id = 1,
                  .name = "work",
                  .type = NodeType::Compute,
                  .data_deps = {2},
                  .num_ops = 4e9,
                  .tensor_size = 512};
  const Trace trace = imported({{work, kernel(2, "timed")}}).trace;
  CHECK(std::get<Compute>(program(trace, 0)[0].action).kernel == Kernel{Timed{100 * microsecond}});
  CHECK(std::get<Compute>(program(trace, 0)[1].action).kernel == Kernel{Work{4e9, {512}}});
}

TEST_CASE("Ranks that do the same in different groups share a program", "[formats]") {
  const auto rank = [](const std::string& row, const std::string& column) {
    return std::vector{kernel(1, "a"), collective(2, CommType::AllGather, 1000, row, {1}),
                       collective(3, CommType::AllReduce, 1000, column, {2})};
  };
  const Trace trace = imported({rank("1", "3"), rank("1", "4"), rank("2", "3"), rank("2", "4")},
                               R"({"1": [0, 1], "2": [2, 3], "3": [0, 2], "4": [1, 3]})")
                          .trace;
  REQUIRE(trace.blocks.size() == 1);
  REQUIRE(trace.communicators.size() == 2);
  CHECK(trace.communicators[1].groups == std::vector<std::vector<int>>{{0, 2}, {1, 3}});
  const std::vector<Operation>& operations = program(trace, 0);
  // An all-gather's comm_size is one rank's shard.
  CHECK(std::get<Collective>(operations[1].action).bytes == Bytes{2000});
  CHECK(std::get<Collective>(operations[2].action).bytes == Bytes{1000});
  CHECK(operations[1].stream != main_stream);
  CHECK(operations[2].stream != operations[1].stream);
  CHECK(operations[2].after == std::vector{operations[1].signals.value()});
}

TEST_CASE("Communication is issued in the same order on both sides", "[formats]") {
  const Trace collectives =
      imported({{collective(1, CommType::AllReduce, 10), collective(2, CommType::AllReduce, 20)},
                {collective(1, CommType::AllReduce, 20), collective(2, CommType::AllReduce, 10)}})
          .trace;
  CHECK(program(collectives, 0)[0].action == program(collectives, 1)[0].action);

  const Trace messages =
      imported({{send(1, 1, 7), send(2, 1, 8, {1})}, {receive(1, 0, 8), receive(2, 0, 7)}}).trace;
  CHECK(names_of<Receive>(messages, 1) == Names{"receive 7", "receive 8"});
}

TEST_CASE("A kernel that awaits a reply does not hold up the kernel that asks for it", "[formats]") {
  const Trace trace =
      imported({{receive(1, 1, 0), kernel(2, "use reply", {1}), kernel(3, "ask"), send(4, 1, 0, {3})},
                {receive(1, 0, 0), send(2, 0, 0, {1})}})
          .trace;
  CHECK(names_of<Compute>(trace, 0) == Names{"ask", "use reply"});
}

TEST_CASE("Ranks that all send before they receive do not deadlock", "[formats]") {
  const Trace trace =
      imported({{send(1, 1, 0), receive(2, 1, 0, {1})}, {send(1, 0, 0), receive(2, 0, 0, {1})}}).trace;
  CHECK(trace.blocks.size() == 1);
  CHECK(program(trace, 0)[0].after.empty());
  CHECK(program(trace, 0)[1].after.empty());
}

TEST_CASE("Cycles and unmatched communication are refused with ranks and nodes", "[formats]") {
  CHECK_THAT(refusal_of_nodes(
                 {{kernel(1, "a")}, {kernel(1, "after", {2}), kernel(2, "b", {3}), kernel(3, "c", {2})}}),
             contains("rank 1") && contains(R"(cycle: node 2 "b" needs node 3 "c" needs node 2 "b")"));
  CHECK_THAT(refusal_of_nodes({{send(1, 1, 0)}, {receive(4, 0, 0), receive(5, 0, 9)}}),
             contains(R"(rank 1, node 5 "receive 9" (tag 9) waits for rank 0, which has no node)"));
  CHECK_THAT(
      refusal_of_nodes({{receive(1, 1, 0), send(2, 1, 0, {1})}, {receive(1, 0, 0), send(2, 0, 0, {1})}}),
      contains("cycle") && contains(R"(rank 0, node 1 "receive 0")") &&
          contains(R"(cannot reach node 2 "send 0")"));
}

TEST_CASE("What a trace lacks is named", "[formats]") {
  Node sizeless = collective(1, CommType::AllReduce, 0);
  sizeless.comm_size.reset();
  const std::vector<Node> grouped = {collective(1, CommType::AllReduce, 8, "5")};
  CHECK_THAT(refusal_of_nodes({{sizeless}, {sizeless}}), contains("job.0.et") && contains("no comm_size"));
  CHECK_THAT(refusal_of_nodes({grouped, grouped}), contains(R"(pg_name is "5", but no group file)"));
  CHECK_THAT(refusal_of_nodes({grouped, grouped}, R"({"5": [0, 1, 2]})"),
             contains("files only for ranks 0 to 1"));
  CHECK_THAT(refusal_of_nodes({grouped, grouped}, R"({"5": [0]})"), contains("does not list this rank"));
  CHECK_THAT(refusal_of_nodes({{kernel(1, "a", {9})}}), contains("depends on node 9"));

  const test::ScratchFolder folder;
  CHECK_THAT(refusal([&] { read_trace(folder.path()); }), contains("no trace here"));
  folder.write("job.0.et", file_of({kernel(1, "a")}));
  folder.write("job.2.et", file_of({kernel(1, "a")}));
  CHECK_THAT(refusal([&] { read_trace(folder.path()); }), contains("rank 1 is missing"));
  const std::string other = folder.write("other.0.et", file_of({kernel(1, "a")}));
  CHECK_THAT(refusal([&] { read_trace(folder.path()); }), contains("2 Chakra traces"));
  CHECK(read_trace(other).trace.ranks() == 1);
}

TEST_CASE("PyTorch's metadata node stands in for a group file", "[formats]") {
  const Node metadata{.id = 9,
                      .type = NodeType::Metadata,
                      .inputs = R"(['[{"pg_name": "0", "ranks": []}, {"pg_name": "3", "ranks": [1, 2]}]'])"};
  const Node reduce = collective(1, CommType::AllReduce, 8, "3");
  const Trace trace = imported({{metadata}, {reduce, metadata}, {reduce, metadata}}).trace;
  CHECK(trace.communicators.at(0).groups == std::vector<std::vector<int>>{{1, 2}});
}

/// Each of four ranks runs a kernel of 0.4 µs ten times, gathers beside them, and waits for that.
Trace trace_to_export() {
  return {{1, 1, 1, 1},
          {{"layer", {{"kernel", Compute{Matmul{2, 3, 4}}, Purpose::Compute, main_stream, {}, 0}}},
           {"step",
            {{"", Call{0}},
             {"gather", Collective{CollectiveKind::AllGather, 0, {4096}}, Purpose::Dp, 1, {0}, 1},
             {"", Call{0, 9}},
             {"", Mark{}, Purpose::Compute, main_stream, {1}},
             {"update", Compute{MemoryPass{{64}}, 0}, Purpose::Optimizer}}}},
          {{"dp", false, {{0, 2}, {1, 3}}}},
          {"main", "dp"},
          {"computed", "gathered"},
          {{"share", {1, 2, 1, 0.5}}}};
}

Seconds short_time(const Kernel&) {
  return 0.4 * microsecond;
}

TEST_CASE("An export follows ASTRA-sim's conventions", "[formats]") {
  const test::ScratchFolder folder;
  write_folder(trace_to_export(), short_time, folder.path());
  CHECK(read_text(folder.path() / group_file_name) == "{\n  \"1\": [0, 2],\n  \"2\": [1, 3]\n}\n");
  const std::vector<Node> nodes = nodes_in(read_bytes(folder.path() / "trace.1.et"));
  REQUIRE(nodes.size() == 12);
  CHECK(nodes[0].num_ops == 2 * 2 * 3 * 4);
  CHECK(nodes[0].tensor_size == 2 * (2 * 4 + 4 * 3 + 2 * 3));
  CHECK(nodes[1].comm_type == 2);
  CHECK(nodes[1].comm_size == 2048);
  CHECK(nodes[1].pg_name == "2");
  CHECK(nodes[1].data_deps == Ids{0});
  CHECK(nodes[2].data_deps == Ids{0});
  CHECK(nodes[11].data_deps == Ids{10, 1});
  CHECK(nodes[11].tensor_size == 2 * 64);
  std::uint64_t micros = 0;
  for (size_t index = 0; index < 11; ++index) {
    micros += nodes[index].duration_micros;
  }
  CHECK(micros == 4);
}

TEST_CASE("An export reads back with its shapes, streams, groups and loads", "[formats]") {
  const Trace original = trace_to_export();
  const test::ScratchFolder folder;
  folder.write("trace.4.et", "left by a larger export");
  for (int rank = 0; rank < 4; ++rank) {
    folder.write("trace." + std::to_string(rank) + ".et", "");
  }
  write_folder(original, short_time, folder.path());
  const LoadedTrace loaded = read_trace(folder.path());
  CHECK(loaded.warnings.empty());
  CHECK(loaded.trace.blocks.size() == 1);
  CHECK(loaded.trace.communicators == original.communicators);
  CHECK(loaded.trace.streams == original.streams);
  CHECK(loaded.trace.loads == original.loads);
  CHECK(program(loaded.trace, 0)[0].action == original.blocks[0].operations[0].action);

  std::string cut;
  append(Header{4, 12}, cut);
  folder.write("trace.3.et", cut);
  CHECK_THAT(refusal([&] { read_trace(folder.path()); }),
             contains("trace.3.et") && contains("0 of its 12 nodes"));
}

TEST_CASE("An export of many gigabytes is refused before anything is written", "[formats]") {
  Trace trace = trace_to_export();
  trace.program_of_rank.assign(10'000'000 / 13 + 1, 1);
  CHECK_THAT(refusal([&] { write_folder(trace, short_time, "nowhere"); }), contains("--format native"));
}

TEST_CASE("A send that names no peer goes to the only other rank, or keeps its recorded time", "[formats]") {
  Node sent = send(1, 1, 0);
  Node received = receive(1, 0, 0);
  sent.comm_dst = received.comm_src = std::nullopt;
  sent.duration_micros = received.duration_micros = 100;
  CHECK(names_of<Send>(imported({{sent}, {received}}).trace, 0) == Names{"send 0"});

  const LoadedTrace of_three = imported({{sent}, {received}, {kernel(1, "idle")}});
  CHECK(names_of<Compute>(of_three.trace, 0) == Names{"send 0"});
  CHECK_THAT(of_three.warnings.at(0), contains("names no peer"));
}

}  // namespace
}  // namespace lockstep::workloads::chakra
